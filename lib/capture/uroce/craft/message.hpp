#pragma once

#include <functional>

#include <uroce/craft/alteration.hpp>

namespace uroce::craft {

inline constexpr std::size_t max_message_bytes = 64 << 20;

struct MessagePlan {
  /// An opcode as inspect::parse_opcode takes it, "nak", "rnr", "pfc", or a CM message such as "req".
  std::string kind{};
  std::vector<Assignment> fields{};
  /// Of the payload, or of what a READ asks for. With neither this nor `payload`, a size that suits the opcode.
  std::optional<std::size_t> size{};
  /// Repeated to fill the size. Without it, the bytes count up from 0.
  std::optional<std::vector<std::uint8_t>> payload{};
  std::uint32_t mtu = 1024;
  RoceVersion version = RoceVersion::v2;
  bool ipv6 = false;
};

/// One packet if the kind names a position, as "write-first" does, and otherwise a whole message. Throws
/// std::invalid_argument, and only before the first frame.
void build_message(const MessagePlan& plan, const std::function<void(Bytes)>& emit);

}  // namespace uroce::craft

#pragma once

#include <uroce/stateless/emitter.hpp>
#include <uroce/wire/segments.hpp>

namespace uroce::stateless {

struct MessagePlan {
  Path path{};
  /// The first message of the first QP, as an Only packet. The other QPs' numbers count up from its own.
  wire::Headers first{};
  std::uint32_t size = 0;
  std::uint32_t path_mtu = 1024;
  std::uint32_t qps = 1;
  /// On each QP. 0 is no limit.
  std::uint64_t count = 0;
  /// Of the first QP. The others count up from it.
  std::optional<std::uint16_t> source_port{};
};

/// Equal messages with consecutive PSNs, one on each QP in turn. Byte i of a packet's payload is i modulo 256.
class MessageSource final : public FrameSource {
 public:
  explicit MessageSource(const MessagePlan& plan);

  std::optional<Next> peek() override;
  std::uint32_t build(std::uint8_t* frame) override;

 private:
  wire::Segments current_message() const;

  MessagePlan plan_;
  std::vector<wire::FrameBuilder> builders_;
  std::array<std::uint8_t, wire::max_path_mtu> payload_{};
  std::uint64_t round_ = 0;
  std::uint32_t qp_ = 0;
  std::uint32_t packet_ = 0;
  wire::Segments message_;
};

}  // namespace uroce::stateless

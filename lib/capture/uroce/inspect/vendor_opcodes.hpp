#pragma once

#include <map>
#include <string_view>

#include <uroce/wire/packet.hpp>

namespace uroce::inspect {

constexpr bool is_in_vendor_range(std::uint8_t opcode) {
  return opcode >= static_cast<std::uint8_t>(wire::Service::vendor);
}

/// For an opcode that some correct device sends, in a layout that uroce does not know: whose it is. Else empty.
std::string_view foreign_opcode_kind(std::uint8_t opcode);

/// The usual payload of a control packet of MRC or of uroce's own. 0 for any other opcode.
std::size_t control_payload_bytes(std::uint8_t opcode);

/// Any vendor may use the opcodes of MRC and of uroce's extensions. This tells whose a packet is: by what its hosts
/// agreed when they connected, by what else they send, and by its form.
class VendorOpcodes {
 public:
  /// For each CM message.
  void observe_cm(const wire::Packet& packet);
  /// For each packet in the vendors' range. `is_cut` says that its payload is not known.
  bool is_ours(const wire::Packet& packet, bool has_headers, bool is_cut);

 private:
  enum class Owner : std::uint8_t { unknown, uroce, other };

  Owner& owner_between_hosts(const wire::Packet& packet);

  std::map<std::pair<IpAddress, IpAddress>, Owner> owners_;
};

}  // namespace uroce::inspect

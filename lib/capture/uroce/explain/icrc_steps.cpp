#include "icrc_steps.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/inspect/icrc_mistake.hpp>
#include <uroce/inspect/infiniband.hpp>

namespace uroce::explain {
namespace {

std::string as_sent(std::uint32_t icrc) { return fmt::format("{:#010x}", wire::icrc_as_shown(icrc)); }

std::string masked_list(const wire::Packet& packet) {
  std::vector<std::string> items;
  for (const inspect::MaskedField& field : inspect::masked_fields(packet.encapsulation))
    items.push_back(
        fmt::format("{} (here {:#x})", field.name, load_bits(packet.covered, field.bit_offset, field.bit_count)));
  return joined(items);
}

std::string verdict_on(const wire::Packet& packet) {
  const std::string held = "The frame has " + as_sent(packet.icrc);
  if (packet.icrc == packet.expected_icrc()) return held + ", so its ICRC is right.";
  return fmt::format("{}, so its ICRC is WRONG, and a receiver drops it: {}.", held, inspect::diagnose_icrc(packet));
}

std::vector<IcrcStep> infiniband_steps(const Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  const bool is_local = dissection.is_local_infiniband();
  return {
      {fmt::format("Take the bytes from the LRH through the pad, and set to all ones what may change on the way: {}, "
                   "and the BTH's FECN and BECN byte.",
                   is_local ? "the virtual lane" : "the whole LRH, the traffic class, the flow label, the hop limit"),
       is_local ? inspect::local_icrc_input(packet.covered)
                : inspect::icrc_input(packet.covered, packet.encapsulation)},
      {fmt::format("Run zlib's crc32 over them, and send the result least significant byte first: {}. The packet has "
                   "{}, so its ICRC is {}.",
                   as_sent(dissection.expected_icrc()), as_sent(packet.icrc),
                   dissection.icrc() == inspect::IcrcVerdict::good ? "right" : "WRONG")}};
}

}  // namespace

std::vector<IcrcStep> icrc_steps(const Dissection& dissection) {
  if (dissection.trimmed_from())
    return {{"This packet has no ICRC, because a switch trimmed it off with the payload."}};
  if (dissection.icrc() == inspect::IcrcVerdict::not_checked)
    return {{dissection.cut()
                 ? "The ICRC was not captured: the snap length cut the frame. Capture with -s 0 to keep it."
                 : "The ICRC cannot be found, because " + dissection.fault_text() + '.'}};
  if (dissection.is_infiniband()) return infiniband_steps(dissection);
  const wire::Packet& packet = dissection.packet();
  const std::size_t start = packet.covered.data() - dissection.frame().data();
  const std::vector<std::uint8_t> input = inspect::icrc_input(packet.covered, packet.encapsulation);
  const std::uint32_t after_prefix = ~wire::icrc_of_masked({});
  const std::uint32_t icrc = packet.expected_icrc();
  return {
      {fmt::format("Take bytes {} to {}, from the network header through the pad. Ethernet's header changes at each "
                   "router, and is left out.",
                   start, start + packet.covered.size() - 1)},
      {"Set to all ones what may change on the way: " + masked_list(packet) + '.'},
      {fmt::format("Put eight 0xFF bytes in front, which stand for InfiniBand's link header. That makes {} bytes:",
                   input.size()),
       input},
      {fmt::format("Run the CRC-32 of Ethernet and zlib over them: reflected, with the polynomial 0xedb88320, from a "
                   "register of all ones. The register is {:#010x} after the eight bytes, and {:#010x} at the end.",
                   after_prefix, ~icrc)},
      {fmt::format("Invert it. That gives {:#010x}, as zlib's crc32 does for those bytes.", icrc)},
      {fmt::format("Send it least significant byte first. In that order, which is how uroce and Wireshark print an "
                   "ICRC, it is {}. {}",
                   as_sent(icrc), verdict_on(packet))},
  };
}

}  // namespace uroce::explain

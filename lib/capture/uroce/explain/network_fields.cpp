// The fields in front of the BTH, and those of a pause frame.
#include <fmt/format.h>

#include <array>

#include <uroce/inspect/unwrapper.hpp>
#include <uroce/wire/pause.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

using enum FieldStyle;

std::string ether_type_meaning(std::uint64_t type) {
  switch (type) {
    case wire::ether_type::ipv4:
      return "IPv4";
    case wire::ether_type::ipv6:
      return "IPv6";
    case wire::ether_type::arp:
      return "ARP";
    case wire::ether_type::vlan:
    case inspect::tag_type::service:
      return "VLAN tag";
    case wire::ether_type::mac_control:
      return "MAC control";
    case wire::ether_type::roce_v1:
      return "RoCE v1";
    default:
      return "";
  }
}

std::string ecn_meaning(std::uint64_t ecn) {
  if (ecn == wire::ecn_congested) return "CE: congestion met";
  return ecn == 0 ? "not ECN-capable" : "ECN-capable";
}

std::string protocol_meaning(std::uint64_t protocol) {
  if (protocol == wire::ip_protocol::udp) return "UDP";
  return protocol == wire::ip_protocol::bth ? "BTH" : "";
}

constexpr FieldSpec ether_type_field{
    "type", "EtherType", 16, hexadecimal, "Says which header comes next.", ether_type_meaning};
constexpr FieldSpec dscp_field{"dscp", "DSCP", 6, decimal,
                               "The class of service, from which switches pick a queue and a PFC priority."};
constexpr FieldSpec ecn_field{
    "ecn", "ECN", 2, decimal, "A congested switch sets both bits, and the receiver answers with a CNP.", ecn_meaning};

std::size_t walk_ipv4(FieldWalker& walker) {
  static constexpr std::array after_length{
      FieldSpec{"id", "Identification", 16, hexadecimal,
                "Meant for joining fragments. RoCE has none, but the ICRC covers it, so it must not be rewritten."},
      reserved_bits(1),
      FieldSpec{"dont_fragment", "Don't fragment", 1, decimal, "Set, since a RoCE packet must arrive in one piece.",
                nullptr, "D"},
      FieldSpec{"more_fragments", "More fragments", 1, decimal, "Always 0 in RoCE.", nullptr, "M"},
      FieldSpec{"fragment_offset", "Fragment offset", 13, decimal, "Always 0 in RoCE."},
      FieldSpec{"ttl", "TTL", 8, decimal, "Each router takes one off, and drops the packet at zero."},
      FieldSpec{"protocol", "Protocol", 8, decimal, "Says which header comes next.", protocol_meaning},
      FieldSpec{"checksum", "Header checksum", 16, hexadecimal,
                "Guards this header alone. Each router works it out anew."},
      FieldSpec{"source", "Source address", 32, ip, "The sender. Verbs programs see it as the GID ::ffff:a.b.c.d."},
      FieldSpec{"destination", "Destination address", 32, ip, "The receiver."},
  };
  const std::size_t start = walker.byte();
  walker.begin({"IPv4", "ipv4", "Internet Protocol, version 4",
                "Takes the packet from host to host across routers, which is what RoCE v2 adds to v1."});
  walker.take({"version", "Version", 4, decimal, "Always 4."});
  const std::size_t words = walker
                                .take({"header_length", "Header length", 4, decimal,
                                       "In 4-byte words. Always 5, since RoCE allows no options.", nullptr, "IHL"})
                                .value_or(0);
  walker.take(dscp_field);
  walker.take(ecn_field);
  const auto length = walker.take({"total_length", "Total length", 16, decimal,
                                   "The bytes from this header through the ICRC. It is how the ICRC is found."});
  walker.take(after_length);
  if (words > 5) walker.take({"options", "Options", (words - 5) * 32, bytes, "RoCE allows none."});
  return start + length.value_or(0);
}

std::size_t walk_ipv6(FieldWalker& walker, bool is_grh) {
  if (is_grh)
    walker.begin({"GRH", "grh", "Global Route Header",
                  "InfiniBand's network header, laid out as IPv6's. IP routers do not know it, so RoCE v1 stays in "
                  "one Ethernet network."});
  else
    walker.begin({"IPv6", "ipv6", "Internet Protocol, version 6",
                  "Takes the packet from host to host across routers, which is what RoCE v2 adds to v1."});
  walker.take({"version", "Version", 4, decimal, "Always 6."});
  walker.take(dscp_field);
  walker.take(ecn_field);
  walker.take({"flow_label", "Flow label", 20, hexadecimal, "Marks one flow, so that switches keep it on one path."});
  const auto length = walker.take({"payload_length", "Payload length", 16, decimal,
                                   "The bytes after this header, through the ICRC. It is how the ICRC is found."});
  walker.take({"next_header", "Next header", 8, decimal, "Says which header comes next.", protocol_meaning});
  walker.take({"hop_limit", "Hop limit", 8, decimal, "Each router takes one off, and drops the packet at zero."});
  walker.take({"source", is_grh ? "Source GID" : "Source address", 128, ip, "The sender, as verbs programs name it."});
  walker.take({"destination", is_grh ? "Destination GID" : "Destination address", 128, ip, "The receiver."});
  return walker.byte() + length.value_or(0);
}

void walk_udp(FieldWalker& walker) {
  static constexpr std::array fields{
      FieldSpec{"source_port", "Source port", 16, decimal,
                "Nothing listens on it. It differs between connections, so that switches spread them over paths."},
      FieldSpec{"destination_port", "Destination port", 16, decimal, "4791 says that a BTH follows.",
                [](std::uint64_t port) -> std::string {
                  if (port == inspect::uet::udp_port) return "Ultra Ethernet";
                  return port == wire::roce_udp_port ? "RoCE v2" : "";
                }},
      FieldSpec{"length", "Length", 16, decimal, "The bytes from this header through the ICRC."},
      FieldSpec{"checksum", "Checksum", 16, hexadecimal, "Usually 0, for none: the ICRC does its job."},
  };
  walker.begin({"UDP", "udp", "User Datagram Protocol",
                "A wrapper that any switch understands. Order and reliability come from the BTH, not from here."});
  walker.take(fields);
}

}  // namespace

void walk_ethernet(FieldWalker& walker) {
  walker.begin({"Ethernet", "eth", "Ethernet header",
                "Takes the frame over one hop. Each router replaces it, so the ICRC leaves it out."});
  walker.take({"destination", "Destination MAC", 48, mac, "The next hop: the receiver, or a router on the way."});
  walker.take({"source", "Source MAC", 48, mac, "The port that sent the frame on this hop."});
  const std::uint64_t type = walker.take(ether_type_field).value_or(0);
  if (type != wire::ether_type::vlan && type != inspect::tag_type::service) return;

  walker.begin({"VLAN", "vlan", "802.1Q tag", "Puts the frame in a virtual LAN, and gives it a priority."});
  walker.take({"priority", "Priority", 3, decimal, "One of eight, which PFC can pause one by one.", nullptr, "PCP"});
  walker.take({"drop_eligible", "Drop eligible", 1, decimal, "Asks a full switch to drop this first.", nullptr, "D"});
  walker.take({"id", "VLAN ID", 12, decimal, "The virtual LAN. With 0 the tag carries only a priority."});
  walker.take(ether_type_field);
}

void walk_lrh(FieldWalker& walker) {
  static constexpr std::array fields{
      FieldSpec{"virtual_lane", "Virtual lane", 4, decimal, "The buffer that it takes on this hop.", nullptr, "VL"},
      FieldSpec{"version", "Version", 4, decimal, "Always 0."},
      FieldSpec{"service_level", "Service level", 4, decimal, "The class, from which each hop picks a lane.", nullptr,
                "SL"},
      reserved_bits(2),
      FieldSpec{"next_header", "Next header", 2, decimal, "2 for a BTH, and 3 for a GRH.", nullptr, "LNH"},
      FieldSpec{"destination", "Destination LID", 16, decimal, "The receiving port, in this subnet."},
      reserved_bits(5),
      FieldSpec{"packet_length", "Packet length", 11, decimal, "In 4-byte words, from this header through the ICRC."},
      FieldSpec{"source", "Source LID", 16, decimal, "The sending port."},
  };
  walker.begin(
      {"LRH", "lrh", "Local Route Header", "Takes a native InfiniBand packet through the switches of a subnet."});
  walker.take(fields);
}

void walk_pause(FieldWalker& walker) {
  if (load_be16(walker.ahead().data()) == wire::link_pause_opcode) {
    walker.begin({"Pause", "pause", "Ethernet flow control", "Asks the neighbour to stop sending, on all priorities."});
    walker.take({"opcode", "Opcode", 16, hexadecimal, "0x0001 pauses the whole link."});
    walker.take({"time", "Time", 16, decimal, "How long to pause, in units of 512 bit times. 0 resumes."});
    return;
  }
  walker.begin({"PFC", "pfc", "Priority Flow Control",
                "A port whose buffer is filling asks its neighbour to stop sending some priorities, so that nothing "
                "is dropped."});
  walker.take({"opcode", "Opcode", 16, hexadecimal, "0x0101 pauses by priority."});
  walker.take_reserved(8);
  const std::uint64_t named =
      walker.take({"priorities", "Priorities", 8, hexadecimal, "Bit n, from the right, says that time n counts."})
          .value_or(0);
  for (unsigned priority = 0; priority < wire::priority_count; ++priority) {
    const auto quanta = walker.take({fmt::format("time_{}", priority), fmt::format("Time {}", priority), 16, decimal,
                                     "How long to pause that priority, in units of 512 bit times. 0 resumes it."});
    if (!quanta || (named >> priority & 1) == 0) continue;
    const double seconds = wire::quantum_bits * static_cast<double>(*quanta) / 100e9;
    walker.annotate(*quanta == 0 ? "resume" : fmt::format("{:.4g} us at 100 Gb/s", seconds * 1e6));
  }
}

std::size_t walk_network(FieldWalker& walker, wire::Encapsulation encapsulation) {
  const bool is_grh = encapsulation == wire::Encapsulation::grh;
  const std::size_t end = encapsulation == wire::Encapsulation::ipv4 ? walk_ipv4(walker) : walk_ipv6(walker, is_grh);
  if (!is_grh) walk_udp(walker);
  return end;
}

}  // namespace uroce::explain

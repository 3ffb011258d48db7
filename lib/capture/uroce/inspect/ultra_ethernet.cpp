#include "ultra_ethernet.hpp"

#include <fmt/format.h>

#include <array>

#include <uroce/base/text.hpp>
#include <uroce/wire/ip.hpp>
#include <uroce/wire/mrc.hpp>

namespace uroce::inspect::uet {

std::optional<Packet> Packet::in(const wire::Ethernet& ethernet) {
  const Bytes ip = ethernet.payload;
  const bool is_v4 = ethernet.type == wire::ether_type::ipv4;
  const std::size_t udp = is_v4 ? wire::ipv4_bytes : wire::ipv6_bytes;
  if ((!is_v4 && ethernet.type != wire::ether_type::ipv6) || ip.size() < udp + wire::udp_bytes + 2) return std::nullopt;
  const bool is_udp = is_v4 ? ip[0] == 0x45 && ip[9] == wire::ip_protocol::udp && !wire::is_ipv4_fragment(ip.data())
                            : ip[6] == wire::ip_protocol::udp;
  const std::size_t length = std::min<std::size_t>(load_be16(&ip[udp + 4]), ip.size() - udp);
  if (!is_udp || load_be16(&ip[udp + 2]) != udp_port || length < wire::udp_bytes + 2) return std::nullopt;
  return Packet{ip.subspan(udp + wire::udp_bytes, length - wire::udp_bytes)};
}

PdsLayout Packet::pds_layout() const {
  using enum PdsLayout;
  if (type() == 2 || type() == 3) return request;
  if (type() == 13 || type() == 14) return request_with_cc;
  if (type() == 7 || type() == 8) return type() == 7 ? ack : ack_with_cc;
  return type() == 10 ? nack : unknown;
}

SesLayout Packet::ses_layout() const {
  using enum SesLayout;
  if (pds_layout() == PdsLayout::unknown || next_header() == 0) return none;
  if (next_header() <= 3) return next_header() == 3 ? standard_request : short_request;
  return next_header() <= 6 ? response : unknown;
}

Bytes Packet::after_pds() const {
  static constexpr std::array<std::size_t, 6> sizes{2, 12, 16, 12, 32, 16};
  return bytes.subspan(std::min(bytes.size(), sizes.at(static_cast<std::size_t>(pds_layout()))));
}

std::string Packet::summary() const {
  const std::string name = pds_type_name(type());
  std::string line = name.empty() ? fmt::format("UET type {}", type()) : "UET " + name;
  if (pds_layout() != PdsLayout::unknown && bytes.size() >= 8) line += fmt::format(", PSN {}", load_be32(&bytes[4]));
  if (pds_layout() == PdsLayout::nack && bytes.size() >= 3 && !wire::mrc::Nack::name_of(bytes[2]).empty())
    line += fmt::format(", {}", wire::mrc::Nack::name_of(bytes[2]));
  const Bytes ses = after_pds();
  const SesLayout layout = ses_layout();
  if (layout == SesLayout::response && ses.size() >= 4)
    line += fmt::format(", response to message {}", load_be16(&ses[2]));
  if ((layout != SesLayout::short_request && layout != SesLayout::standard_request) || ses.empty()) return line;
  const std::string operation = ses_opcode_name(ses[0] & 0x3F);
  line += operation.empty() ? fmt::format(", opcode {}", ses[0] & 0x3F) : ", " + operation;
  if (layout == SesLayout::standard_request && ses.size() >= 44)
    line += fmt::format(" of {}, message {}", counted(load_be32(&ses[40]), "byte"), load_be16(&ses[2]));
  return line;
}

std::string pds_type_name(std::uint64_t type) {
  static constexpr std::array names{"",
                                    "encrypted",
                                    "RUD request",
                                    "ROD request",
                                    "RUDI request",
                                    "RUDI response",
                                    "UUD request",
                                    "ACK",
                                    "ACK with CC",
                                    "ACK with extended CC",
                                    "NACK",
                                    "control",
                                    "NACK with extended CC",
                                    "RUD request with CC",
                                    "ROD request with CC"};
  return type < names.size() ? names.at(type) : "";
}

std::string ses_opcode_name(std::uint64_t opcode) {
  static constexpr std::array names{"",     "write", "read", "atomic", "fetching atomic",
                                    "send", "",      "",     "",       "tagged send"};
  return opcode < names.size() ? names.at(opcode) : "";
}

}  // namespace uroce::inspect::uet

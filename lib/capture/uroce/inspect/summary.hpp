#pragma once

#include <string>

#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/neighbour_message.hpp>
#include <uroce/wire/packet.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::inspect {

/// The QP that a REQ or REP offers. An XRC target's number is in another field.
std::uint32_t announced_qp(const wire::CmMessage& message);

/// "RC", "UC", "RD", "UD" or "XRC". Empty for CNPs and vendors' opcodes.
std::string_view transport_name(wire::Service service);
/// The transport that a CM REQ asks for.
wire::Service service_of_code(std::uint8_t code);
/// The path MTU that a CM REQ asks for, or 0 if the code is reserved.
constexpr std::uint32_t path_mtu_of_code(std::uint64_t code) { return code >= 1 && code <= 5 ? 128U << code : 0; }

/// One short line for a packet that parsed, with no addresses: "RC WRITE First, PSN 7, 1024 of 4096 bytes",
/// "RC NAK, sequence error, PSN 9", "CM REQ, port 7174, RC QP 0x11, MTU 1024, expects PSN 5".
std::string summarise(const wire::Packet& packet);

/// "PFC, pause priority 3 for 65535 quanta, resume priority 4".
std::string summarise(const wire::Pause& pause);

/// "ARP: who has 192.0.2.1?"
std::string summarise(const wire::NeighbourMessage& message);

/// The opcode and PSN alone, for a packet of which no more is known.
std::string summarise_bth(const wire::Headers& headers);
std::string summarise_trimmed(const wire::Headers& headers);

}  // namespace uroce::inspect

#pragma once

#include <string>

#include <uroce/wire/neighbour_message.hpp>
#include <uroce/wire/packet.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::inspect {

/// One short line for a packet that parsed, with no addresses: "RC WRITE First, PSN 7, 1024 of 4096 bytes",
/// "RC NAK, sequence error, PSN 9", "CM REQ, port 7174, RC QP 0x11, MTU 1024, expects PSN 5".
std::string summarise(const wire::Packet& packet);

/// "PFC, pause priority 3 for 65535 quanta, resume priority 4".
std::string summarise(const wire::Pause& pause);

/// "ARP: who has 192.0.2.1?"
std::string summarise(const wire::NeighbourMessage& message);

/// The opcode and PSN alone, for a packet of which no more is known.
std::string summarise_bth(const wire::Headers& headers);

}  // namespace uroce::inspect

#include "environment.hpp"

namespace uroce::transport {

void Environment::raise(EventKind kind, std::uint32_t source) {
  if (events.size() == max_events) {
    events.pop_front();
    ++counters.events_lost;
  }
  events.push_back({kind, source});
}

DropRecord& Environment::drop(const wire::Packet& packet, Fault fault) {
  ++counters.drops[static_cast<std::size_t>(fault.reason)];
  if (recent_drops.full()) recent_drops.pop();
  return recent_drops.push() = {fault,
                                packet.has_bth,
                                packet.headers.opcode,
                                packet.headers.dest_qp,
                                packet.ip.source,
                                packet.ip.destination};
}

}  // namespace uroce::transport

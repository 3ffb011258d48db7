#include "copy_filter.hpp"

#include <algorithm>
#include <utility>

namespace uroce::analysis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_recent_packets = 1 << 15;
/// If this many frames all come from one interface, the filter turns off until a second interface appears.
constexpr std::uint64_t frames_before_bypass = 256;
constexpr Duration max_copy_delay = 1s;
constexpr Duration max_copy_delay_in_a_host = 100us;

constexpr std::uint64_t mixed(std::uint64_t key, std::uint64_t value) {
  key = (key ^ value) * 0x9E3779B97F4A7C15;
  return key ^ (key >> 29);
}

std::uint64_t mixed(std::uint64_t key, Bytes bytes) { return mixed(key, wire::extend_icrc(0, bytes)); }

/// Hashes the fields that no hop changes and that a usual snap length keeps.
std::uint64_t packet_key(const inspect::Dissection& dissection) {
  const wire::Packet& packet = dissection.packet();
  if (const std::optional<wire::Pause>& pause = dissection.pause()) {
    std::uint64_t key = mixed(packet.ethernet.source.to_integer(), pause->priorities);
    for (const std::uint16_t quanta : pause->quanta) key = mixed(key, quanta);
    return key;
  }
  const wire::Headers& headers = packet.headers;
  std::uint64_t key = mixed(mixed(0, packet.ip.source.bytes), packet.ip.destination.bytes);
  key =
      mixed(key, (std::uint64_t{headers.opcode} << 48) | (std::uint64_t{headers.dest_qp} << 24) | headers.psn.value());
  key = mixed(key, (std::uint64_t{packet.udp_source_port} << 32) | packet.ip.payload_length);
  if (packet.encapsulation == wire::Encapsulation::ipv4) key = mixed(key, packet.ethernet.payload.subspan(4, 2));
  if (dissection.has_headers() && headers.info().aeth != 0) key = mixed(key, headers.syndrome.value());
  // A copy with a bad ICRC gets another key, so that damage between two interfaces is still reported.
  return mixed(key, dissection.icrc() == inspect::IcrcVerdict::bad ? 1 : 0);
}

std::uint64_t place_key(const inspect::Wrapping& wrapping, const wire::Packet& packet) {
  std::uint64_t key = mixed(wrapping.capture_interface, std::uint64_t{wrapping.interface} << 32 | wrapping.mirror_id);
  key = mixed(key, static_cast<unsigned>(wrapping.mirror) << 1 | (wrapping.outgoing ? 1U : 0U));
  key = mixed(key, wrapping.unknown_bytes != 0 ? 1 : 0);
  return wrapping.link == inspect::LinkHeader::cooked_v1 ? mixed(key, packet.ethernet.vlan.id) : key;
}

}  // namespace

CopyFilter::Recent& CopyFilter::recent(std::uint64_t key) {
  const auto [entry, is_new] = recent_.try_emplace(key);
  if (is_new) oldest_first_.push_back(key);
  if (oldest_first_.size() > max_recent_packets) {
    recent_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  return entry->second;
}

/// Linux's first cooked header does not name the interface. So a packet that comes again very soon, with no NAK
/// between, counts as a copy.
bool CopyFilter::is_unlabelled_copy(const inspect::CapturedFrame& frame, const Recent& packet) const {
  return frame.wrapping.link == inspect::LinkHeader::cooked_v1 && packet.sendings != 0 &&
         abs(frame.time - packet.time) <= max_copy_delay_in_a_host && last_nak_frame_ <= packet.frame;
}

CopyFilter::Sighting CopyFilter::add(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection) {
  const inspect::Wrapping& wrapping = frame.wrapping;
  has_several_places_ |= (wrapping.capture_interface | wrapping.interface | wrapping.unknown_bytes) != 0 ||
                         wrapping.mirror != inspect::Mirror::none || wrapping.link == inspect::LinkHeader::cooked_v1;
  if (!has_several_places_ && frame.number > frames_before_bypass) return Sighting::first;

  Recent& packet = recent(packet_key(dissection));
  if (abs(frame.time - packet.time) > max_copy_delay) packet = {};
  const std::uint64_t here = place_key(wrapping, dissection.packet());
  auto* place =
      std::ranges::find_if(packet.places, [&](const Place& one) { return one.key == here || one.sightings == 0; });
  const bool is_marked = dissection.packet().congested();
  if (place != packet.places.end() && !is_unlabelled_copy(frame, packet)) {
    place->key = here;
    if (++place->sightings > packet.sendings) {
      packet = {frame.time, frame.number, place->sightings, is_marked, packet.places};
      const wire::Headers& headers = dissection.packet().headers;
      if (headers.info().aeth != 0 && headers.syndrome.kind() != wire::Syndrome::Kind::ack)
        last_nak_frame_ = frame.number;
      return Sighting::first;
    }
  }
  return is_marked && !std::exchange(packet.is_marked, true) ? Sighting::marked_copy : Sighting::copy;
}

}  // namespace uroce::analysis

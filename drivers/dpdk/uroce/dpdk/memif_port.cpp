#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdio>
#include <fstream>
#include <vector>

#include "interrupt_gate.hpp"
#include "port.hpp"
#include "rendezvous.hpp"
#include "shared_port.hpp"

namespace uroce::dpdk {
namespace {

using std::chrono_literals::operator""ms;

/// A full ring is back-pressure and not loss, so it need not hold a window. One that fits in L2 is faster by a quarter.
constexpr unsigned log2_ring_slots = 7;
constexpr std::size_t ring_slots = std::size_t{1} << log2_ring_slots;
/// Whole cache lines, and a whole frame: the driver mishandles frames that span slots.
constexpr std::size_t slot_bytes = (max_frame_bytes + 63) / 64 * 64;

constexpr Duration look_for_peer_every = 5ms;
/// The handshake is seven round trips or more, which go quickest when both gates are open at once.
constexpr Duration handshake_turn = 1ms;
/// The driver does not report a failed handshake.
constexpr Duration handshake_timeout = 1000ms;

std::unique_ptr<Device> create_memif(const Rendezvous& rendezvous, std::size_t lcores) {
  return std::make_unique<Device>(DeviceSettings{
      fmt::format("{},role={},socket={},socket-abstract=no,bsize={},rsize={}", Device::unique_name("net_memif"),
                  rendezvous.is_server() ? "server" : "client", rendezvous.socket_path(), slot_bytes, log2_ring_slots),
      lcores});
}

/// The memory that the driver shares with its peer, which it does not disclose. Null unless there is exactly one such.
std::uint8_t* find_memif_region() {
  std::vector<void*> found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (line.find("memfd:memif_region_0") != std::string::npos) std::sscanf(line.c_str(), "%p", &found.emplace_back());
  return found.size() == 1 ? static_cast<std::uint8_t*>(found.front()) : nullptr;
}

/// Each lcore sends on a ring of its own, so the ends need not have equally many. The client makes the rings, once it
/// has learnt the server's number.
///
/// `Rendezvous` is a base, so that the role is taken before the device binds its socket and given up after it has
/// closed.
class MemifPort final : Rendezvous, public SharedPort {
 public:
  MemifPort(const std::string& name, const MacAddress& mac, std::size_t lcores)
      : Rendezvous(runtime_folder(), name, lcores),
        SharedPort(create_memif(*this, lcores), {.lcores = lcores, .ring_frames = ring_slots, .checks_alone = true}) {
    identify(mac, max_link_mtu, false);
    configure_for(is_server() ? QpOwners::max_lcores : 1);
    if (is_server()) device().start();
  }

  ~MemifPort() override {
    if (!is_server() || up()) return;
    // Closing frees the listener but leaves its handler registered, so no connection may be left waiting for it.
    unlink(socket_path().c_str());
    interrupt_gate::open_for(handshake_turn);
  }

 private:
  Status check(Time now) override {
    if (up()) {
      interrupt_gate::open_for(interrupt_gate::shortest_turn);
      return {.up = device().link_up()};
    }
    const std::size_t senders = peer_lcores();
    if (senders == 0) {
      connect_again_at_ = {};
      alone_since_ = std::min(alone_since_, now);
      return {.check_again_in = now - alone_since_ < 1000ms ? look_for_peer_every : 50ms};
    }
    alone_since_ = never;
    if (!is_server() && now >= connect_again_at_ && take_invitation()) connect(senders, now);
    interrupt_gate::open_for(handshake_turn);
    const bool connected = device().link_up() && peer_lcores() == senders;
    if (is_server()) set_invitation(!connected);
    if (!connected) return {.check_again_in = handshake_turn * 3 / 2};
    connect_again_at_ = {};
    find_rings(is_server() ? senders : device().queues().receive);
    return {.up = true};
  }

  void configure_for(std::size_t senders) {
    device().configure(
        {.receive = static_cast<std::uint16_t>(senders), .transmit = static_cast<std::uint16_t>(lcores())});
  }

  /// The region holds all rings' indices and descriptors, then the slots of the client's rings, then the server's.
  void find_rings(std::size_t senders) {
    std::uint8_t* const region = find_memif_region();
    if (region == nullptr) {
      use_rings(Rings(senders), {});
      return;
    }
    constexpr std::size_t descriptor_bytes = 2 * 64 + ring_slots * 16;
    constexpr std::size_t ring_bytes = ring_slots * slot_bytes;
    const std::size_t ring_count = senders + lcores();
    madvise(region, ring_count * (descriptor_bytes + ring_bytes), MADV_POPULATE_WRITE);
    Rings receive;
    Rings transmit;
    for (std::size_t ring = 0; ring < ring_count; ++ring) {
      const bool own = is_server() ? ring >= senders : ring < lcores();
      (own ? transmit : receive)
          .emplace_back(region + ring_count * descriptor_bytes + ring * ring_bytes, slot_bytes, ring_slots);
    }
    use_rings(receive, transmit);
  }

  void connect(std::size_t senders, Time now) {
    device().stop();
    // The parked thread may hold an event for the old socket, whose number the new one will take.
    interrupt_gate::open_for(interrupt_gate::shortest_turn);
    if (senders != device().queues().receive) configure_for(senders);
    if (device().try_start()) connect_again_at_ = now + handshake_timeout;
  }

  Time connect_again_at_{};
  Time alone_since_ = never;
};

}  // namespace

PortLinks open_memif(const std::string& name, const PortSettings& settings) {
  interrupt_gate::close();
  return SharedPort::make_links(std::make_shared<MemifPort>(name, settings.mac, settings.lcores));
}

}  // namespace uroce::dpdk

#include "memif_link.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdio>
#include <fstream>
#include <vector>

#include "interrupt_gate.hpp"
#include "port_link.hpp"
#include "rendezvous.hpp"

namespace uroce::dpdk {
namespace {

using std::chrono_literals::operator""ms;

/// A full ring is back-pressure and not loss, so it need not hold a window. One that fits in L2 is faster by a quarter.
constexpr unsigned log2_ring_slots = 7;
constexpr std::size_t ring_slots = std::size_t{1} << log2_ring_slots;
/// Whole cache lines, and a whole frame: the driver mishandles frames that span slots.
constexpr std::size_t slot_bytes = (max_frame_bytes + 63) / 64 * 64;

constexpr Duration look_for_peer_every = 5ms;
/// The handshake is seven round trips, which go quickest when both gates are open at once.
constexpr Duration handshake_turn = 1ms;
/// The driver does not report a failed handshake.
constexpr Duration handshake_patience = 1000ms;

std::unique_ptr<Device> create_memif(const Rendezvous& rendezvous) {
  return std::make_unique<Device>(
      fmt::format("{},role={},socket={},socket-abstract=no,bsize={},rsize={}", Device::unique_name("net_memif"),
                  rendezvous.is_server() ? "server" : "client", rendezvous.socket_path(), slot_bytes, log2_ring_slots),
      0);
}

/// The memory that the driver shares with its peer, which it does not disclose. Null unless there is exactly one such.
std::uint8_t* find_memif_region() {
  std::vector<void*> found;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (line.find("memfd:memif_region_0") != std::string::npos) std::sscanf(line.c_str(), "%p", &found.emplace_back());
  return found.size() == 1 ? static_cast<std::uint8_t*>(found.front()) : nullptr;
}

/// The seat is a base, so that it is taken before the device binds its socket and given up after it has closed.
class MemifLink final : Rendezvous, public PortLink {
 public:
  MemifLink(const std::string& name, const MacAddress& mac)
      : Rendezvous(runtime_folder(), name), PortLink(create_memif(*this), ring_slots) {
    identify(mac, max_link_mtu, false);
    if (is_server()) device().start();
  }

  ~MemifLink() override {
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
    if (!peer_present()) {
      connect_again_at_ = {};
      return {.check_again_in = look_for_peer_every};
    }
    if (!is_server() && now >= connect_again_at_ && take_invitation()) connect(now);
    interrupt_gate::open_for(handshake_turn);
    const bool connected = device().link_up();
    if (is_server()) set_invitation(!connected);
    if (!connected) return {.check_again_in = handshake_turn * 3 / 2};
    connect_again_at_ = {};
    warm_rings();
    return {.up = true};
  }

  /// The region holds two rings' indices and descriptors, then the client's slots, then the server's.
  void warm_rings() {
    std::uint8_t* const region = find_memif_region();
    if (region == nullptr) {
      follow_rings({}, {});
      return;
    }
    constexpr std::size_t descriptor_bytes = 2 * (2 * 64 + ring_slots * 16);
    constexpr std::size_t ring_bytes = ring_slots * slot_bytes;
    madvise(region, descriptor_bytes + 2 * ring_bytes, MADV_POPULATE_WRITE);
    const SlotPrefetcher from_client(region + descriptor_bytes, slot_bytes, ring_slots);
    const SlotPrefetcher from_server(region + descriptor_bytes + ring_bytes, slot_bytes, ring_slots);
    follow_rings(is_server() ? from_client : from_server, is_server() ? from_server : from_client);
  }

  void connect(Time now) {
    device().stop();
    // The parked thread may hold an event for the old socket, whose number the new one will take.
    interrupt_gate::open_for(interrupt_gate::shortest_turn);
    if (device().try_start()) connect_again_at_ = now + handshake_patience;
  }

  Time connect_again_at_{};
};

}  // namespace

std::unique_ptr<Link> open_memif(const std::string& name, const MacAddress& mac) {
  interrupt_gate::close();
  return std::make_unique<MemifLink>(name, mac);
}

}  // namespace uroce::dpdk

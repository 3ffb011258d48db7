#include "memif_link.hpp"

#include <fmt/format.h>

#include "interrupt_gate.hpp"
#include "port_link.hpp"
#include "rendezvous.hpp"

namespace uroce::dpdk {
namespace {

using std::chrono_literals::operator""ms;

constexpr unsigned log2_ring_slots = 10;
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

/// The seat is a base, so that it is taken before the device binds its socket and given up after it has closed.
class MemifLink final : Rendezvous, public PortLink {
 public:
  MemifLink(const std::string& name, const MacAddress& mac)
      : Rendezvous(runtime_folder(), name), PortLink(create_memif(*this), std::size_t{1} << log2_ring_slots) {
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
    return {.up = true};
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

#include "iface_link.hpp"

#include <fmt/format.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "kernel_interface.hpp"
#include "port_link.hpp"

namespace uroce::dpdk {
namespace {

// The driver needs blocks of whole slots and the kernel needs blocks of whole pages. The driver also locks both rings
// in memory, and these just fit the usual limit of 8 MiB.
constexpr std::size_t block_slots = 48;
constexpr std::size_t packet_ring_slots = 20 * block_slots;
static_assert(block_slots * buffer_bytes % 4096 == 0 && 2 * packet_ring_slots * buffer_bytes <= 8 << 20);

std::unique_ptr<Device> start_af_packet(const std::string& interface) {
  const std::string arguments =
      fmt::format("{},iface={},qdisc_bypass=0,framesz={},blocksz={},framecnt={}", Device::unique_name("net_af_packet"),
                  interface, buffer_bytes, block_slots * buffer_bytes, packet_ring_slots);
  std::unique_ptr<Device> device;
  without_side_effects([&] {
    device = std::make_unique<Device>(arguments, 0);
    device->start();
  });
  return device;
}

class IfaceLink final : public PortLink {
 public:
  // The kernel empties the ring even without a carrier, so no number of frames sent proves that the link is up.
  explicit IfaceLink(KernelInterface interface)
      : PortLink(start_af_packet(interface.name()), SIZE_MAX),
        interface_(std::move(interface)),
        driver_socket_(interface_.find_bound_socket()) {
    const int yes = 1;
    if (setsockopt(driver_socket_, SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof yes) != 0)
      throw_errno("cannot make the packet socket ignore this host's own frames");
    identify(interface_.mac(), interface_.mtu(), interface_.running());
    // Until now the socket heard those, and before it was bound it heard every interface.
    for (std::size_t drained = 0; drained < packet_ring_slots; drained += max_burst) receive(Time{});
  }

  LinkLosses losses() const override {
    tpacket_stats since_last_read{};
    socklen_t size = sizeof since_last_read;
    if (getsockopt(driver_socket_, SOL_PACKET, PACKET_STATISTICS, &since_last_read, &size) == 0)
      missed_ += since_last_read.tp_drops;
    LinkLosses losses = PortLink::losses();
    losses.rx_missed += missed_;
    return losses;
  }

  void accept_multicast(const MacAddress& group) override { interface_.join(group); }

 private:
  Status check(Time /*now*/) override {
    // Frames that met a full socket buffer wait in the ring, and the driver would offer them only with the next burst.
    ::send(driver_socket_, nullptr, 0, MSG_DONTWAIT);
    return {.up = interface_.running()};
  }

  KernelInterface interface_;
  int driver_socket_;
  mutable std::uint64_t missed_ = 0;
};

}  // namespace

std::unique_ptr<Link> open_iface(const std::string& name) { return std::make_unique<IfaceLink>(KernelInterface(name)); }

}  // namespace uroce::dpdk

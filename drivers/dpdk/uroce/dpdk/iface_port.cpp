#include <fmt/format.h>
#include <linux/if_packet.h>
#include <rte_ethdev.h>
#include <sys/socket.h>

#include <uroce/congestion/flight_budget.hpp>

#include "kernel_interface.hpp"
#include "port.hpp"
#include "shared_port.hpp"

namespace uroce::dpdk {
namespace {

// The driver needs blocks of whole slots and the kernel needs blocks of whole pages. The driver also locks both rings
// in memory, and these just fit the usual limit of 8 MiB.
constexpr std::size_t block_slots = 48;
constexpr std::size_t packet_ring_slots = 20 * block_slots;
static_assert(block_slots * buffer_bytes % 4096 == 0 && 2 * packet_ring_slots * buffer_bytes <= 8 << 20);

std::unique_ptr<Device> start_af_packet(const std::string& interface, std::size_t lcores) {
  const std::string arguments =
      fmt::format("{},iface={},qdisc_bypass=0,framesz={},blocksz={},framecnt={}", Device::unique_name("net_af_packet"),
                  interface, buffer_bytes, block_slots * buffer_bytes, packet_ring_slots);
  std::unique_ptr<Device> device;
  without_side_effects([&] {
    device = std::make_unique<Device>(DeviceSettings{arguments, lcores});
    device->configure({});
    device->start();
  });
  return device;
}

/// It has one queue each way, because each further one would lock as much memory again.
class IfacePort final : public SharedPort {
 public:
  // The kernel takes frames even without a carrier, so no number of frames sent proves that the link is up.
  IfacePort(KernelInterface interface, std::size_t lcores)
      : SharedPort(start_af_packet(interface.name(), lcores),
                   {.lcores = lcores, .ring_frames = SIZE_MAX, .transmits_by_itself = true}),
        interface_(std::move(interface)),
        driver_socket_(interface_.find_bound_socket()) {
    const int yes = 1;
    if (setsockopt(driver_socket_, SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof yes) != 0)
      throw_errno("cannot make the packet socket ignore this host's own frames");
    identify(interface_.mac(), interface_.mtu(), interface_.running());
    // Until now the socket heard those, and before it was bound it heard every interface.
    std::array<rte_mbuf*, Link::max_burst> heard{};
    for (std::size_t drained = 0; drained < packet_ring_slots; drained += heard.size())
      rte_pktmbuf_free_bulk(heard.data(), rte_eth_rx_burst(device().port(), 0, heard.data(), heard.size()));
  }

 private:
  std::uint64_t rx_missed() const override {
    tpacket_stats since_last_read{};
    socklen_t size = sizeof since_last_read;
    if (getsockopt(driver_socket_, SOL_PACKET, PACKET_STATISTICS, &since_last_read, &size) == 0)
      missed_ += since_last_read.tp_drops;
    return SharedPort::rx_missed() + missed_;
  }

  /// Two thirds of the ring, because a READ that starts within the window may ask for half as much again.
  std::uint64_t window_bytes() const override {
    return packet_ring_slots * 2 / 3 * congestion::packet_charge(wire::largest_path_mtu(interface_.mtu()));
  }
  void accept_multicast(const MacAddress& group) override { interface_.join(group); }

  int receive_descriptor() const override { return driver_socket_; }

  Status check(Time /*now*/) override {
    // An interface that went down leaves an error, which would end every sleep until it is read.
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(driver_socket_, SOL_SOCKET, SO_ERROR, &error, &size);
    const bool is_running = interface_.running();
    return {.up = is_running, .check_again_in = is_running ? 4 * quiet_period : quiet_period};
  }

  /// Not through the driver's ring, where the kernel would retry a frame that it refuses for ever, and send nothing
  /// else.
  Transmitted transmit(std::span<rte_mbuf*> mbufs) override {
    std::array<Bytes, Link::max_burst> frames;
    std::ranges::transform(mbufs, frames.begin(), [](const rte_mbuf* mbuf) {
      return Bytes(rte_pktmbuf_mtod(mbuf, const std::uint8_t*), mbuf->data_len);
    });
    const auto [sent, refused] = interface_.send(std::span(frames).first(mbufs.size()));
    rte_pktmbuf_free_bulk(mbufs.data(), sent + refused);
    return {sent + refused, refused};
  }

  KernelInterface interface_;
  int driver_socket_;
  mutable std::uint64_t missed_ = 0;
};

}  // namespace

PortLinks open_iface(const std::string& name, const PortSettings& settings) {
  return SharedPort::make_links(std::make_shared<IfacePort>(KernelInterface(name), settings.lcores));
}

}  // namespace uroce::dpdk

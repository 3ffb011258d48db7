#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <uroce/base/pinned.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/frame.hpp>

struct rte_device;
struct rte_eth_dev_info;  // NOLINT(readability-identifier-naming)
struct rte_mempool;       // NOLINT(readability-identifier-naming)

namespace uroce::dpdk {

/// What an mbuf holds: the longest frame, with room for af_packet's header and for stores that run past its end.
inline constexpr std::uint32_t buffer_bytes = 4352;
static_assert(buffer_bytes >= max_frame_bytes + 128);
inline constexpr std::uint32_t max_link_mtu = max_frame_bytes - wire::ethernet_bytes - wire::vlan_tag_bytes;
/// For drivers that let the application size their rings.
inline constexpr std::uint16_t ring_descriptors = 1024;

struct DeviceSettings {
  /// "NAME,key=value,...", where the name is a virtual driver's with a number, or a PCI address.
  std::string arguments;
  std::size_t lcores = 1;
  /// The most that the driver keeps for itself, besides those in a `QueueSettings::receive_ring`.
  unsigned held_mbufs = 0;
  std::uint32_t mbuf_bytes = buffer_bytes;
};

struct QueueSettings {
  std::uint16_t receive = 1;
  std::uint16_t transmit = 1;
  /// Spread arriving frames over the queues by their addresses and ports.
  bool rss = false;
  /// Frames may be chains of mbufs.
  bool chains = false;
  /// The NIC reports each frame that it has sent, rather than every so many.
  bool report_each_frame = false;
  /// By default, the most that the device and RoCE allow.
  std::optional<std::uint32_t> mtu{};
  /// How many frames each receive ring should hold, if not `ring_descriptors`. The device may allow fewer.
  std::optional<std::uint16_t> receive_ring{};
};

/// A DPDK Ethernet device, and its mbufs. Its rings and mbufs lie on its NUMA node. Failures are std::runtime_error.
class Device : Pinned {
 public:
  struct Abilities {
    std::string driver;
    std::uint16_t receive_queues = 1;
    std::uint16_t transmit_queues = 1;
    bool rss = false;
    bool chains = false;
    /// The fastest that its port can run, or 0.
    double bits_per_second = 0;
  };

  struct LinkState {
    bool up = false;
    /// 0 if it is not known.
    double bits_per_second = 0;
  };

  explicit Device(const DeviceSettings& settings);

  /// A device name that this process has not used yet.
  static std::string unique_name(std::string_view driver);

  Abilities abilities() const;
  /// Before it starts, or while it is stopped. The first call allocates the mbufs.
  void configure(const QueueSettings& queues);
  void start();
  bool try_start() const;
  void stop() const;

  std::uint16_t port() const { return port_; }
  rte_device* handle() const { return device_.get(); }
  rte_mempool* pool() const { return pool_.get(); }
  const QueueSettings& queues() const { return queues_; }
  std::uint16_t transmit_descriptors() const { return transmit_descriptors_; }
  std::uint16_t receive_descriptors() const { return receive_descriptors_; }
  MacAddress mac() const;
  std::uint32_t mtu() const;
  LinkState link() const;
  bool link_up() const { return link().up; }
  /// Frames that found a receive ring full.
  std::uint64_t rx_missed() const;

 private:
  struct Release {
    void operator()(rte_mempool* pool) const;
    void operator()(rte_device* device) const;
  };

  rte_eth_dev_info query() const;
  void allocate_mbufs(unsigned for_rings);
  void check(int result, std::string_view action) const;

  DeviceSettings settings_;
  std::string name_;
  std::unique_ptr<rte_mempool, Release> pool_;
  std::unique_ptr<rte_device, Release> device_;
  std::uint16_t port_ = 0;
  QueueSettings queues_;
  std::uint16_t receive_descriptors_ = ring_descriptors;
  std::uint16_t transmit_descriptors_ = ring_descriptors;
};

}  // namespace uroce::dpdk

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <uroce/base/pinned.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/frame.hpp>

struct rte_device;
struct rte_mempool;  // NOLINT(readability-identifier-naming)

namespace uroce::dpdk {

/// What an mbuf holds: the longest frame, with room for af_packet's header and for stores that run past its end.
inline constexpr std::uint32_t buffer_bytes = 4352;
static_assert(buffer_bytes >= max_frame_bytes + 128);
inline constexpr std::uint32_t max_link_mtu = max_frame_bytes - wire::ethernet_bytes - wire::vlan_tag_bytes;
/// For drivers that let the application size their rings.
inline constexpr std::uint16_t ring_descriptors = 1024;

/// A DPDK virtual device with one queue each way, and its mbufs.
class Device : Pinned {
 public:
  /// `arguments` are "DRIVERn,key=value,...". `held_mbufs` is the most that the driver keeps for itself.
  Device(const std::string& arguments, unsigned held_mbufs);

  /// A device name that this process has not used yet.
  static std::string unique_name(std::string_view driver);

  /// Throws std::runtime_error.
  void start();
  bool try_start() const;
  void stop() const;

  std::uint16_t port() const { return port_; }
  rte_mempool* pool() const { return pool_.get(); }
  MacAddress mac() const;
  std::uint32_t mtu() const;
  bool link_up() const;
  std::uint64_t rx_missed() const;

 private:
  struct Release {
    void operator()(rte_mempool* pool) const;
    void operator()(rte_device* device) const;
  };

  void configure();
  void check(int result, std::string_view action) const;

  std::string name_;
  std::unique_ptr<rte_mempool, Release> pool_;
  std::unique_ptr<rte_device, Release> device_;
  std::uint16_t port_ = 0;
};

}  // namespace uroce::dpdk

#include "device.hpp"

#include <fmt/format.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>

#include "eal_log.hpp"

namespace uroce::dpdk {
namespace {

/// The lcore's cache is a stack, and holds all that a link has in use, so the same few buffers stay warm.
constexpr unsigned cached_mbufs = 128;
constexpr unsigned link_mbufs = 4 * cached_mbufs;

}  // namespace

Device::Device(const std::string& arguments, unsigned held_mbufs) : name_(arguments.substr(0, arguments.find(','))) {
  clear_log();
  pool_.reset(rte_pktmbuf_pool_create(unique_name("mbufs").c_str(), link_mbufs + held_mbufs, cached_mbufs, 0,
                                      RTE_PKTMBUF_HEADROOM + buffer_bytes, SOCKET_ID_ANY));
  if (!pool_) check(-rte_errno, "allocate buffers for");
  check(rte_dev_probe(arguments.c_str()), "create");
  check(rte_eth_dev_get_port_by_name(name_.c_str(), &port_), "find an Ethernet port on");
  configure();
}

std::string Device::unique_name(std::string_view driver) {
  static unsigned serial = 0;
  return fmt::format("{}_uroce{}", driver, serial++);
}

void Device::configure() {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(port_, &info), "query");
  device_.reset(info.device);

  rte_eth_conf settings{};
  constexpr std::uint32_t overhead = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
  if (info.max_rx_pktlen > RTE_ETHER_MAX_LEN)
    settings.rxmode.mtu = std::min({max_link_mtu, std::uint32_t{info.max_mtu}, info.max_rx_pktlen - overhead});
  check(rte_eth_dev_configure(port_, 1, 1, &settings), "configure");

  std::uint16_t rx_descriptors = ring_descriptors;
  std::uint16_t tx_descriptors = ring_descriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(port_, &rx_descriptors, &tx_descriptors), "size the rings of");
  check(rte_eth_rx_queue_setup(port_, 0, rx_descriptors, SOCKET_ID_ANY, nullptr, pool()), "receive from");
  check(rte_eth_tx_queue_setup(port_, 0, tx_descriptors, SOCKET_ID_ANY, nullptr), "send on");
}

void Device::start() { check(rte_eth_dev_start(port_), "start"); }

bool Device::try_start() const { return rte_eth_dev_start(port_) == 0; }

void Device::stop() const { rte_eth_dev_stop(port_); }

MacAddress Device::mac() const {
  rte_ether_addr address{};
  check(rte_eth_macaddr_get(port_, &address), "read the address of");
  return load<MacAddress>(address.addr_bytes);
}

std::uint32_t Device::mtu() const {
  std::uint16_t mtu = 0;
  check(rte_eth_dev_get_mtu(port_, &mtu), "read the MTU of");
  return mtu;
}

bool Device::link_up() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(port_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

std::uint64_t Device::rx_missed() const {
  rte_eth_stats statistics{};
  return rte_eth_stats_get(port_, &statistics) == 0 ? statistics.imissed : 0;
}

void Device::check(int result, std::string_view action) const {
  if (result < 0)
    throw std::runtime_error(
        fmt::format("cannot {} the DPDK device {}: {}", action, printable(name_), explain_failure(result)));
}

void Device::Release::operator()(rte_mempool* pool) const { rte_mempool_free(pool); }

void Device::Release::operator()(rte_device* device) const {
  std::uint16_t port = 0;
  RTE_ETH_FOREACH_DEV_OF(port, device) {
    rte_eth_dev_stop(port);
    rte_eth_dev_close(port);
  }
  rte_dev_remove(device);
}

}  // namespace uroce::dpdk

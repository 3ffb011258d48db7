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
/// A QP's frames have one UDP source port, so they stay in order.
constexpr std::uint64_t rss_fields = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP;

double top_speed(std::uint32_t speeds) {
  for (const std::uint32_t gigabits : {800, 400, 200, 100, 56, 50, 40, 25, 20, 10, 1})
    if ((speeds & rte_eth_speed_bitflag(gigabits * 1000, RTE_ETH_LINK_FULL_DUPLEX)) != 0) return gigabits * 1e9;
  return 0;
}

}  // namespace

Device::Device(const DeviceSettings& settings)
    : settings_(settings), name_(settings.arguments.substr(0, settings.arguments.find(','))) {
  clear_log();
  // EAL has already probed a NIC, unless that failed.
  const bool probed = name_.find(':') != std::string::npos && rte_eth_dev_get_port_by_name(name_.c_str(), &port_) == 0;
  if (!probed) check(rte_dev_probe(settings.arguments.c_str()), "create");
  check(rte_eth_dev_get_port_by_name(name_.c_str(), &port_), "find an Ethernet port on");
  device_.reset(query().device);
}

void Device::allocate_mbufs(unsigned for_rings) {
  for (const int node : {rte_eth_dev_socket_id(port_), SOCKET_ID_ANY})
    if (!pool_)
      pool_.reset(rte_pktmbuf_pool_create(unique_name("mbufs").c_str(),
                                          link_mbufs * settings_.lcores + settings_.held_mbufs + for_rings,
                                          cached_mbufs, 0, RTE_PKTMBUF_HEADROOM + settings_.mbuf_bytes, node));
  if (!pool_) check(-rte_errno, "allocate buffers for");
}

std::string Device::unique_name(std::string_view driver) {
  static unsigned serial = 0;
  return fmt::format("{}_uroce{}", driver, serial++);
}

rte_eth_dev_info Device::query() const {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(port_, &info), "query");
  return info;
}

Device::Abilities Device::abilities() const {
  const rte_eth_dev_info info = query();
  return {.driver = info.driver_name,
          .receive_queues = info.max_rx_queues,
          .transmit_queues = info.max_tx_queues,
          .rss = (info.flow_type_rss_offloads & rss_fields) != 0,
          .chains = (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0,
          .bits_per_second = top_speed(info.speed_capa)};
}

void Device::configure(const QueueSettings& queues) {
  const rte_eth_dev_info info = query();
  rte_eth_conf settings{};
  constexpr std::uint32_t overhead = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
  if (queues.mtu)
    settings.rxmode.mtu = *queues.mtu;
  else if (info.max_rx_pktlen > RTE_ETHER_MAX_LEN)
    settings.rxmode.mtu = std::min({max_link_mtu, std::uint32_t{info.max_mtu}, info.max_rx_pktlen - overhead});
  if (queues.rss) {
    settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    settings.rx_adv_conf.rss_conf.rss_hf = info.flow_type_rss_offloads & rss_fields;
  }
  if (queues.chains) settings.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  check(rte_eth_dev_configure(port_, queues.receive, queues.transmit, &settings), "configure");
  queues_ = queues;

  receive_descriptors_ = queues.receive_ring.value_or(ring_descriptors);
  check(rte_eth_dev_adjust_nb_rx_tx_desc(port_, &receive_descriptors_, &transmit_descriptors_), "size the rings of");
  if (!pool_) allocate_mbufs(queues.receive_ring ? queues.receive * receive_descriptors_ : 0);
  const int node = pool_->socket_id;
  rte_eth_txconf transmit = info.default_txconf;
  if (queues.report_each_frame) transmit.tx_rs_thresh = 1;
  for (std::uint16_t queue = 0; queue < queues.receive; ++queue)
    check(rte_eth_rx_queue_setup(port_, queue, receive_descriptors_, node, nullptr, pool()), "receive from");
  for (std::uint16_t queue = 0; queue < queues.transmit; ++queue)
    check(rte_eth_tx_queue_setup(port_, queue, transmit_descriptors_, node, &transmit), "send on");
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

Device::LinkState Device::link() const {
  rte_eth_link link{};
  if (rte_eth_link_get_nowait(port_, &link) != 0) return {};
  return {.up = link.link_status == RTE_ETH_LINK_UP,
          .bits_per_second = link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ? 0 : link.link_speed * 1e6};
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

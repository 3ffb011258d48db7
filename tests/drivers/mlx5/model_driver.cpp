// Stands behind EAL's start and the Ethernet device calls of a program that it is preloaded into. It does to the
// kernel's interface what DPDK 22.11's mlx5 driver does on a virtual function, which is the most that any release does.
//
// MODEL_FOLDER names a folder. The model reads the link's speed in Mb/s and more missed frames from the files `speed`
// and `missed` there, and adds what it is asked for to `log`.
#include <dlfcn.h>
#include <fmt/format.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstdarg>
#include <fstream>
#include <memory>
#include <numeric>

#include "model_port.hpp"

namespace uroce::mlx5 {
namespace {

constexpr std::size_t max_queues = 16;

struct Driver {
  std::unique_ptr<ModelPort> port;
  std::uint16_t mtu = 0;
  rte_mempool* pool = nullptr;
  /// The rings keep these, as a real driver's do.
  std::vector<rte_mbuf*> posted;
  std::array<std::size_t, max_queues> queue_numbers{};
  std::array<void*, max_queues> queues{};
  std::array<void*, max_queues> no_callbacks{};
  std::atomic<bool> is_polled = false;
} driver;

std::string in_folder(const char* name) { return fmt::format("{}/{}", std::getenv("MODEL_FOLDER"), name); }

void note(const std::string& line) { std::ofstream(in_folder("log"), std::ios::app) << line + '\n'; }

std::uint64_t ask_firmware(const char* name) {
  if (driver.is_polled && rte_lcore_id() != LCORE_ID_ANY) note(fmt::format("firmware_command_on_lcore {}", name));
  std::uint64_t value = 0;
  std::ifstream(in_folder(name)) >> value;
  return value;
}

ifreq call_kernel(unsigned long command, ifreq request = {}) {
  std::string_view(ModelPort::interface).copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(FileDescriptor(socket(AF_INET, SOCK_DGRAM, 0)).get(), command, &request) != 0) throw_errno("ioctl");
  return request;
}

void change_flags(int flags, bool on) {
  ifreq request = call_kernel(SIOCGIFFLAGS);
  request.ifr_flags = static_cast<short>(on ? request.ifr_flags | flags : request.ifr_flags & ~flags);
  call_kernel(SIOCSIFFLAGS, request);
}

std::size_t number_of(const void* queue) { return *static_cast<const std::size_t*>(queue); }

std::uint16_t receive_burst(void* queue, rte_mbuf** mbufs, std::uint16_t most) {
  driver.is_polled = true;
  std::uint16_t count = 0;
  for (; count < most; ++count) {
    const ModelNic::Octets frame = driver.port->receive(number_of(queue));
    if (frame.empty()) break;
    mbufs[count] = rte_pktmbuf_alloc(driver.pool);
    std::memcpy(rte_pktmbuf_append(mbufs[count], frame.size()), frame.data(), frame.size());
  }
  return count;
}

std::uint16_t send_burst(void* /*queue*/, rte_mbuf** mbufs, std::uint16_t count) {
  for (rte_mbuf* const mbuf : std::span(mbufs, count)) {
    ModelNic::Octets copy(mbuf->pkt_len);
    driver.port->send(
        {static_cast<const std::uint8_t*>(rte_pktmbuf_read(mbuf, 0, copy.size(), copy.data())), copy.size()});
    rte_pktmbuf_free(mbuf);
  }
  return count;
}

void install_bursts() {
  std::iota(driver.queue_numbers.begin(), driver.queue_numbers.end(), 0);
  for (const std::size_t number : driver.queue_numbers) driver.queues[number] = &driver.queue_numbers[number];
  auto& calls = rte_eth_fp_ops[ModelNic::port];
  calls.rxq.data = calls.txq.data = driver.queues.data();
  calls.rxq.clbk = calls.txq.clbk = driver.no_callbacks.data();
  calls.rx_pkt_burst = receive_burst;
  calls.tx_pkt_burst = send_burst;
  // Its type differs between releases.
  using Count = decltype(calls.rx_queue_count(nullptr));
  calls.rx_queue_count = [](void* queue) { return static_cast<Count>(driver.port->waiting(number_of(queue))); };
  calls.rx_descriptor_status = [](void* queue, std::uint16_t offset) {
    return offset < driver.port->waiting(number_of(queue)) ? RTE_ETH_RX_DESC_DONE : RTE_ETH_RX_DESC_AVAIL;
  };
  calls.tx_descriptor_status = [](void*, std::uint16_t) { return RTE_ETH_TX_DESC_DONE; };
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
extern "C" {

/// The kernel's interface is a tap, which would not give the NIC's PCI address as its own.
int ioctl(int file, unsigned long command, ...) {
  va_list arguments;
  va_start(arguments, command);
  auto* const request = va_arg(arguments, ifreq*);
  va_end(arguments);
  const int result = static_cast<int>(syscall(SYS_ioctl, file, command, request));
  if (result != 0 || command != SIOCETHTOOL || std::string_view(request->ifr_name) != ModelPort::interface)
    return result;
  if (auto* const answer = reinterpret_cast<ethtool_drvinfo*>(request->ifr_data); answer->cmd == ETHTOOL_GDRVINFO)
    std::strcpy(answer->bus_info, "0000:03:00.0");
  return result;
}

int rte_eal_init(int count, char** given) {
  static std::array<std::string, 4> without_hardware{"--no-huge", "--no-pci", "--no-shconf", "-m512"};
  std::vector<char*> arguments;
  for (char* const argument : std::span(given, count)) {
    const std::string_view text = argument;
    note(fmt::format("eal {}", text));
    if (text != "--in-memory" && !text.starts_with("--allow=")) arguments.push_back(argument);
  }
  for (std::string& argument : without_hardware) arguments.push_back(argument.data());
  const auto real = reinterpret_cast<decltype(&rte_eal_init)>(dlsym(RTLD_NEXT, "rte_eal_init"));
  if (real(static_cast<int>(arguments.size()), arguments.data()) < 0) return -1;
  driver.port = std::make_unique<ModelPort>();
  change_flags(IFF_UP, true);
  return count - 1;
}

int rte_eth_dev_get_port_by_name(const char*, std::uint16_t* port) {
  *port = ModelNic::port;
  return 0;
}

int rte_eth_dev_info_get(std::uint16_t, rte_eth_dev_info* info) {
  info->device = reinterpret_cast<rte_device*>(&driver);
  info->driver_name = "mlx5_pci";
  info->max_mtu = 9978;
  info->max_rx_pktlen = 10000;
  info->max_rx_queues = info->max_tx_queues = max_queues;
  info->flow_type_rss_offloads = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP;
  info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  info->speed_capa = RTE_ETH_LINK_SPEED_100G | RTE_ETH_LINK_SPEED_200G;
  return 0;
}

int rte_eth_dev_configure(std::uint16_t, std::uint16_t, std::uint16_t, const rte_eth_conf* settings) {
  driver.mtu = settings->rxmode.mtu != 0 ? settings->rxmode.mtu : RTE_ETHER_MTU;
  ifreq request{};
  request.ifr_mtu = driver.mtu;
  call_kernel(SIOCSIFMTU, request);
  return 0;
}

int rte_eth_rx_queue_setup(std::uint16_t, std::uint16_t, std::uint16_t descriptors, unsigned, const rte_eth_rxconf*,
                           rte_mempool* pool) {
  if (rte_pktmbuf_data_room_size(pool) < RTE_PKTMBUF_HEADROOM + RTE_ETHER_HDR_LEN + driver.mtu + RTE_ETHER_CRC_LEN)
    return -ENOSPC;
  note(fmt::format("receive_ring {}", descriptors));
  driver.pool = pool;
  driver.port->ring_frames = descriptors;
  driver.posted.resize(driver.posted.size() + descriptors);
  return rte_pktmbuf_alloc_bulk(pool, &*(driver.posted.end() - descriptors), descriptors);
}

int rte_eth_dev_start(std::uint16_t) {
  // A port that is not isolated takes all frames from the kernel.
  if (!driver.port->nic.isolated) return -EPERM;
  if (!driver.port->nic.promiscuous) change_flags(IFF_PROMISC, false);
  if (!driver.port->nic.all_multicast) change_flags(IFF_ALLMULTI, false);
  install_bursts();
  return 0;
}

int rte_eth_macaddr_get(std::uint16_t, rte_ether_addr* address) {
  std::memcpy(address, call_kernel(SIOCGIFHWADDR).ifr_hwaddr.sa_data, sizeof *address);
  return 0;
}

int rte_eth_dev_get_mtu(std::uint16_t, std::uint16_t* mtu) {
  *mtu = driver.mtu;
  return 0;
}

int rte_eth_link_get_nowait(std::uint16_t, rte_eth_link* link) {
  link->link_speed = ask_firmware("speed");
  link->link_status = link->link_speed != 0 ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
  return 0;
}

int rte_eth_stats_get(std::uint16_t, rte_eth_stats* statistics) {
  statistics->imissed = driver.port->missed + ask_firmware("missed");
  return 0;
}

std::uint16_t rte_eth_find_next_of(std::uint16_t from, const rte_device*) {
  return from <= ModelNic::port ? ModelNic::port : RTE_MAX_ETHPORTS;
}

int rte_dev_remove(rte_device*) {
  note(fmt::format("rules_left {}", driver.port->nic.rules.size()));
  driver.port.reset();
  return 0;
}

int rte_eth_dev_socket_id(std::uint16_t) { return SOCKET_ID_ANY; }
int rte_eth_dev_adjust_nb_rx_tx_desc(std::uint16_t, std::uint16_t*, std::uint16_t*) { return 0; }
int rte_eth_tx_queue_setup(std::uint16_t, std::uint16_t, std::uint16_t, unsigned, const rte_eth_txconf*) { return 0; }
int rte_eth_dev_tx_queue_start(std::uint16_t, std::uint16_t) { return 0; }
int rte_eth_tx_done_cleanup(std::uint16_t, std::uint16_t, std::uint32_t) { return -ENOTSUP; }
int rte_eth_dev_stop(std::uint16_t) { return 0; }
int rte_eth_dev_close(std::uint16_t) { return 0; }
int rte_dev_dma_map(rte_device*, void*, std::uint64_t, std::size_t) { return 0; }
int rte_dev_dma_unmap(rte_device*, void*, std::uint64_t, std::size_t) { return 0; }
}
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

}  // namespace uroce::mlx5

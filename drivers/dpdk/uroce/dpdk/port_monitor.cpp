#include "port_monitor.hpp"

#include <utility>

#include <uroce/base/driver_counters.hpp>

namespace uroce::dpdk {

PortMonitor::PortMonitor(const Device& device, std::string kernel_interface)
    : device_(device), kernel_interface_(std::move(kernel_interface)) {
  refresh();
}

void PortMonitor::refresh() {
  const Device::LinkState link = device_.link();
  bits_per_second_ = link.bits_per_second;
  up_ = link.up;
  rx_missed_ = device_.rx_missed();
  // The kernel gives all of its thousands of counters or none, so it is asked less often.
  constexpr unsigned refreshes_per_second = std::chrono::seconds(1) / period;
  if (!kernel_interface_.empty() && refreshes_++ % refreshes_per_second == 0) refresh_pause_counts();
}

void PortMonitor::refresh_pause_counts() {
  const auto counters = read_driver_counters(kernel_interface_);
  const auto received = counters.find("rx_pause_ctrl_phy");
  const auto sent = counters.find("tx_pause_ctrl_phy");
  if (received == counters.end() || sent == counters.end()) return;
  rx_pauses_ = received->second;
  tx_pauses_ = sent->second;
  counts_pauses_ = true;
}

void PortMonitor::add_pause_counts(LinkLosses& losses) const {
  if (!counts_pauses_) return;
  losses.nic_rx_pause_frames = rx_pauses_.load();
  losses.nic_tx_pause_frames = tx_pauses_.load();
}

}  // namespace uroce::dpdk

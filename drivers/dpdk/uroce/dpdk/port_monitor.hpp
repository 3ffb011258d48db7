#pragma once

#include <atomic>
#include <string>

#include <uroce/link/link.hpp>

#include "device.hpp"

namespace uroce::dpdk {

/// The last that a NIC said of its link and counters. Asking it takes firmware commands, which can last milliseconds,
/// so the control thread asks and any thread may read the answers.
class PortMonitor : Pinned {
 public:
  static constexpr Duration period = std::chrono::milliseconds(100);

  /// `kernel_interface` is empty unless the kernel shares the port.
  PortMonitor(const Device& device, std::string kernel_interface);

  void refresh();

  bool up() const { return up_; }
  double bits_per_second() const { return bits_per_second_; }
  std::uint64_t rx_missed() const { return rx_missed_; }
  void add_pause_counts(LinkLosses& losses) const;

 private:
  void refresh_pause_counts();

  const Device& device_;
  std::string kernel_interface_;
  unsigned refreshes_ = 0;
  std::atomic<bool> up_ = false;
  std::atomic<double> bits_per_second_ = 0;
  std::atomic<std::uint64_t> rx_missed_ = 0;
  std::atomic<bool> counts_pauses_ = false;
  std::atomic<std::uint64_t> rx_pauses_ = 0;
  std::atomic<std::uint64_t> tx_pauses_ = 0;
};

}  // namespace uroce::dpdk

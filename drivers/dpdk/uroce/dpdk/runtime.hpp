#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>

namespace uroce::dpdk {

struct RuntimeSettings {
  /// One for each lcore.
  std::vector<unsigned> cpus{0};
  /// Added to uroce's own. With a `--log-level` among them, DPDK prints its log to standard error.
  std::vector<std::string> eal_arguments{};
  /// The NICs that EAL may use, with their device arguments. Only with one does it take hugepages. No other
  /// process can have them while the runtime lasts.
  std::vector<std::string> pci_devices{};
};

/// DPDK's EAL, which starts once per process and lasts until it exits. The thread that starts it becomes lcore 0,
/// pinned to the first CPU: it alone may open and close ports.
///
/// Threads and processes that it starts later inherit its CPU. DPDK's descriptors also survive `exec`, and a child that
/// holds one hides this process's death from a memif peer: start children first, or close their descriptors.
class Runtime : Pinned {
 public:
  explicit Runtime(const RuntimeSettings& settings);

  /// Time since the start, from the processor's cycle counter.
  Time now() const;
  std::size_t lcore_count() const { return lcore_count_; }
  /// Calls `work(index)` on all lcores at once, and returns when all have. It must not throw.
  void on_each_lcore(const std::function<void(std::size_t)>& work) const;

 private:
  std::size_t lcore_count_;
  std::vector<FileDescriptor> pci_locks_;
  std::uint64_t first_cycle_ = 0;
  /// With 32 bits of fraction.
  std::uint64_t nanoseconds_per_cycle_ = 0;
};

}  // namespace uroce::dpdk

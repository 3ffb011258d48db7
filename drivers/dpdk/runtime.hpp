#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>

namespace uroce::dpdk {

struct RuntimeSettings {
  unsigned cpu = 0;
  /// Added to uroce's own. With a `--log-level` among them, DPDK prints its log to standard error.
  std::vector<std::string> eal_arguments{};
};

/// DPDK's EAL, which starts once per process and lasts until it exits. The thread that starts it becomes the lcore,
/// pinned to `cpu`: it alone may open, use and close ports.
///
/// Threads and processes that it starts later inherit its CPU. DPDK's descriptors also survive `exec`, and a child that
/// holds one hides this process's death from a memif peer: start children first, or close their descriptors.
class Runtime : Pinned {
 public:
  explicit Runtime(const RuntimeSettings& settings);

  /// Time since the start, from the processor's cycle counter.
  Time now() const;

 private:
  std::uint64_t first_cycle_ = 0;
  /// With 32 bits of fraction.
  std::uint64_t nanoseconds_per_cycle_ = 0;
};

}  // namespace uroce::dpdk

#pragma once

#include <filesystem>
#include <mutex>
#include <thread>

#include <uroce/base/pinned.hpp>
#include <uroce/provider/counts.hpp>

namespace uroce::ibverbs {

/// What the `hw_counters` of all ports of a device say, under their own names and those of `Counters`. `device` is its
/// folder in sysfs.
provider::Counts read_hw_counters(const std::filesystem::path& device);
/// From what `ethtool -S` shows. Empty unless it has mlx5's names for them.
provider::Counts pause_counts_in(const std::map<std::string, std::uint64_t>& ethtool);

/// Both, for one device. They cover all of its users. A reading takes milliseconds, so a thread keeps a recent one.
class DeviceCounters : Pinned {
 public:
  explicit DeviceCounters(std::filesystem::path device);

  provider::Counts read();
  provider::Counts recent();

 private:
  std::filesystem::path device_;
  std::string interface_;
  /// Held for a whole reading, so that `recent_` never goes back.
  std::mutex reading_;
  std::mutex mutex_;
  provider::Counts recent_;
  std::jthread thread_;
};

}  // namespace uroce::ibverbs

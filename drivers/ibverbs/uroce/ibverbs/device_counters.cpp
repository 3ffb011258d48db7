#include "device_counters.hpp"

#include <array>
#include <fstream>
#include <vector>

#include <uroce/base/driver_counters.hpp>

namespace uroce::ibverbs {
namespace {

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code missing;
  return {std::filesystem::directory_iterator(folder, missing), {}};
}

std::string interface_of(const std::filesystem::path& device) {
  std::string name;
  for (const std::filesystem::path& port : entries_of(device / "ports"))
    if (std::ifstream(port / "gid_attrs/ndevs/0") >> name) break;
  return name;
}

}  // namespace

provider::Counts read_hw_counters(const std::filesystem::path& device) {
  // Soft-RoCE's names, and NVIDIA's for the same. Its rcvd_seq_err is no count of NAKs, since it misses some.
  static constexpr std::array<std::pair<const char*, const char*>, 2> synonyms{
      {{"rcvd_rnr_err", "rnr_nak_retry_err"}, {"out_of_seq_request", "out_of_sequence"}}};
  provider::Counts counts;
  for (const std::filesystem::path& port : entries_of(device / "ports"))
    for (const std::filesystem::path& file : entries_of(port / "hw_counters"))
      if (std::uint64_t value = 0; file.filename() != "lifespan" && std::ifstream(file) >> value)
        counts[file.filename()] += value;
  for (const auto& [theirs, ours] : synonyms)
    if (const auto found = counts.find(theirs); found != counts.end()) counts.emplace(ours, found->second);
  return counts;
}

provider::Counts pause_counts_in(const std::map<std::string, std::uint64_t>& ethtool) {
  provider::Counts counts;
  const auto add = [&](const std::string& from, const char* to, std::uint64_t factor) {
    if (const auto found = ethtool.find(from); found != ethtool.end()) counts[to] += factor * found->second;
  };
  for (const std::string group : {"global", "prio0", "prio1", "prio2", "prio3", "prio4", "prio5", "prio6", "prio7"}) {
    add("rx_" + group + "_pause", "rx_pause_frames", 1);
    add("tx_" + group + "_pause", "tx_pause_frames", 1);
    add("rx_" + group + "_pause_duration", "rx_pause_ns", 1000);
  }
  add("tx_pause_storm_error_events", "pause_watchdog_events", 1);
  return counts;
}

DeviceCounters::DeviceCounters(std::filesystem::path device)
    : device_(std::move(device)), interface_(interface_of(device_)), thread_([this](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) try {
            read();
          } catch (const std::filesystem::filesystem_error&) {
            return;  // the device is gone, which its user finds out too
          }
      }) {}

provider::Counts DeviceCounters::read() {
  const std::scoped_lock reading(reading_);
  provider::Counts counts = read_hw_counters(device_);
  if (!interface_.empty()) counts.merge(pause_counts_in(read_driver_counters(interface_)));
  const std::scoped_lock lock(mutex_);
  return recent_ = std::move(counts);
}

provider::Counts DeviceCounters::recent() {
  const std::scoped_lock lock(mutex_);
  return recent_;
}

}  // namespace uroce::ibverbs

#pragma once

#include <unistd.h>

#include <functional>
#include <map>

#include <uroce/link/link.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::ports {

/// One of a device's network ports.
struct LocalPort {
  std::string name{};
  std::vector<Subnet> subnets{};
  std::size_t lcores = 1;
};

/// Adds up the counters of lcores. Those of one port all see the same pause frames.
class CounterSum {
 public:
  void add(std::size_t port, const Counters& of_lcore) { by_port_[port].add_lcore(of_lcore); }
  /// Nothing if none were added.
  std::optional<Counters> total() const {
    Counters sum;
    for (const auto& [port, counters] : by_port_) sum += counters;
    return by_port_.empty() ? std::nullopt : std::optional(sum);
  }

 private:
  std::map<std::size_t, Counters> by_port_;
};

/// A device for workloads, with the loop that steps them.
class Port : Pinned {
 public:
  virtual ~Port() = default;

  virtual provider::Provider& provider() = 0;
  /// Calls `step(now)` until `done()`. It returns when it next needs calling, unless something arrives first.
  virtual void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) = 0;
  /// Where peers reach it, for the user.
  virtual std::string addresses() const = 0;
  /// A sentence for each of a few frames that were dropped since the last call, but for those that any lossy or shared
  /// link has.
  virtual std::vector<std::string> take_drops() { return {}; }
  /// Of all its lcores.
  virtual LinkLosses link_losses() { return {}; }
  /// Throws std::runtime_error if what it was to write could not all be written.
  virtual void finish() {}

  /// Lcores are numbered through them, in order.
  virtual std::vector<LocalPort> local_ports() const = 0;
  /// Which of those this lcore is on.
  virtual std::size_t local_port() const { return 0; }
  virtual std::size_t lcore_count() const { return 1; }
  /// Calls `work` on all lcores at once, with a port for that lcore alone, and its index.
  virtual void on_each_lcore(const std::function<void(Port&, std::size_t)>& work) { work(*this, 0); }
};

/// Half of this machine's memory.
inline std::uint64_t memory_for_runs() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2; }

}  // namespace uroce::ports

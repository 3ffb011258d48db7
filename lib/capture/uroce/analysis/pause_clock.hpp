#pragma once

#include <map>

#include <uroce/analysis/report.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::analysis {

/// Adds up how long pause frames hold each priority.
class PauseClock {
 public:
  /// Later ports are not timed.
  static constexpr std::size_t max_ports = 256;

  explicit PauseClock(double line_rate) : line_rate_(line_rate) {}

  void on_pause(const MacAddress& source, const wire::Pause& pause, Time now);
  bool empty() const { return ports_.empty(); }
  /// Up to `now`, by ports other than `sender`, whose own pauses hold back only its peer.
  Duration paused(const MacAddress& sender, unsigned priority, Time now) const;
  /// A pause that is still running counts up to `end`.
  std::vector<PauseTotals> totals(Time end) const;

 private:
  struct Stopwatch {
    Duration at(Time now) const { return before + std::clamp(now, since, until) - since; }
    void run(Time now, Time end);

    Duration before{};
    Time since{};
    Time until{};
    std::uint64_t frames = 0;
  };
  using Priorities = std::array<Stopwatch, wire::priority_count>;

  double line_rate_;
  std::map<decltype(MacAddress::bytes), Priorities> ports_;
  Priorities any_port_{};
};

}  // namespace uroce::analysis

#include "pause_clock.hpp"

namespace uroce::analysis {

void PauseClock::Stopwatch::run(Time now, Time end) {
  before = at(now);
  since = std::max(since, now);
  until = std::max(since, end);
}

void PauseClock::on_pause(const MacAddress& source, const wire::Pause& pause, Time now) {
  if (ports_.size() == max_ports && !ports_.contains(source.bytes)) return;
  Priorities& own = ports_[source.bytes];
  for (unsigned priority = 0; priority < wire::priority_count; ++priority) {
    if (!pause.names(priority)) continue;
    own[priority].run(now, now + wire::pause_duration(pause.quanta[priority], line_rate_));
    own[priority].frames += pause.quanta[priority] != 0 ? 1 : 0;
    Time until{};
    for (const auto& [mac, port] : ports_) until = std::max(until, port[priority].until);
    any_port_[priority].run(now, until);
  }
}

Duration PauseClock::paused(const MacAddress& sender, unsigned priority, Time now) const {
  const auto own = ports_.find(sender.bytes);
  return any_port_[priority].at(now) - (own == ports_.end() ? Duration{} : own->second[priority].at(now));
}

std::vector<PauseTotals> PauseClock::totals(Time end) const {
  std::vector<PauseTotals> totals;
  for (const auto& [mac, port] : ports_)
    for (unsigned priority = 0; priority < wire::priority_count; ++priority)
      if (port[priority].frames != 0)
        totals.push_back({{mac}, priority, port[priority].frames, port[priority].at(end)});
  return totals;
}

}  // namespace uroce::analysis

#include "drop_log.hpp"

#include <fmt/format.h>

#include "log.hpp"

namespace uroce::daemon {

void DropLog::note(const DropRecord& drop, Time now) {
  const Drop why = drop.fault.reason;
  // Any shared link is full of other protocols' frames.
  if (!drop.has_bth && (why == Drop::not_roce || why == Drop::foreign_mac || why == Drop::wrong_vlan)) return;
  Reason& reason = reasons_[static_cast<std::size_t>(why)];
  if (reason.latest.full()) reason.latest.pop();
  reason.latest.push() = {context_.unix_time(), drop};
  if (now < reason.next_line) return;

  reason.next_line = now + std::chrono::seconds(1);
  const std::uint64_t count = context_.device.counters().dropped(why);
  const std::uint64_t since = count - std::exchange(reason.count_at_last_line, count);
  log::about_peer(fmt::format("{} [{}{}]", drop.to_string(), name_of(why),
                              since > 1 ? fmt::format(", {} since the last such line", since) : ""));
}

std::vector<TimedDrop> DropLog::recent() const {
  std::vector<TimedDrop> drops;
  for (const Reason& reason : reasons_)
    for (std::uint64_t i = reason.latest.begin_index(); i < reason.latest.end_index(); ++i)
      drops.push_back(reason.latest[i]);
  return drops;
}

}  // namespace uroce::daemon

#include "pause_gate.hpp"

#include <fmt/format.h>

#include <bit>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce {

void PfcSettings::validate() const {
  if (xon >= xoff)
    throw std::invalid_argument(
        fmt::format("xon is {}, and must be below xoff, {}", format_size(xon), format_size(xoff)));
  if (xoff > (256 << 20) || headroom > (256 << 20))
    throw std::invalid_argument("xoff and headroom must be at most 256MiB each");
  const auto is_time = [](Duration time) { return time >= Duration{} && time <= std::chrono::hours(1); };
  if (!is_time(watchdog.detection) || !is_time(watchdog.recovery))
    throw std::invalid_argument("the watchdog's times must be from 0 to an hour");
}

std::uint8_t parse_priorities(std::string_view text) {
  if (means_off(text)) return 0;
  unsigned priorities = 0;
  for (const std::string_view list : split(text, ','))
    for (const std::string_view item : split(list, '+')) {
      const std::uint64_t priority = parse_integer(item);
      if (priority >= wire::priority_count)
        throw std::invalid_argument(fmt::format("there is no priority {}; give one from 0 to 7", priority));
      priorities |= 1U << priority;
    }
  return priorities;
}

namespace congestion {

void PauseGate::on_pause(const wire::Pause& pause, double bits_per_second, Time now) {
  account(now);
  for (unsigned left = pause.priorities & lossless_ & ~recovering_; left != 0; left &= left - 1) {
    const unsigned priority = std::countr_zero(left);
    const unsigned bit = 1U << priority;
    if ((paused_ & bit) == 0)
      check_at_[priority] = watchdog_.detection > Duration{} ? now + watchdog_.detection : never;
    until_[priority] = now + wire::pause_duration(pause.quanta[priority], bits_per_second);
    paused_ = until_[priority] > now ? paused_ | bit : paused_ & ~bit;
  }
  find_deadline();
}

unsigned PauseGate::advance(unsigned waiting, Time now) {
  account(now);
  unsigned fired = 0;
  for (unsigned left = paused_ | recovering_; left != 0; left &= left - 1) {
    const unsigned priority = std::countr_zero(left);
    const unsigned bit = 1U << priority;
    if (now >= until_[priority]) {
      paused_ &= ~bit;
      recovering_ &= ~bit;
    } else if ((paused_ & bit) != 0 && now >= check_at_[priority]) {
      check_at_[priority] = now + watchdog_.detection;
      fired |= waiting & bit;
      if ((waiting & bit) != 0) until_[priority] = now + watchdog_.recovery;
    }
  }
  paused_ &= ~fired;
  recovering_ |= fired;
  find_deadline();
  return fired;
}

void PauseGate::account(Time now) {
  for (unsigned left = paused_; left != 0; left &= left - 1)
    time_paused_ += std::max(Duration{}, std::min(now, until_[std::countr_zero(left)]) - accounted_until_);
  accounted_until_ = now;
}

void PauseGate::find_deadline() {
  deadline_ = never;
  for (unsigned left = paused_ | recovering_; left != 0; left &= left - 1) {
    const unsigned priority = std::countr_zero(left);
    deadline_ = std::min({deadline_, until_[priority], (paused_ >> priority & 1) != 0 ? check_at_[priority] : never});
  }
}

}  // namespace congestion
}  // namespace uroce

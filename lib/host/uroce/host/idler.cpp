#include "idler.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

namespace uroce::host {

void Idler::wake() const { eventfd_write(wake_event_, 1); }

void Idler::rest(Time now, Time due) const {
  using namespace std::chrono_literals;
  constexpr Duration oversleep = 100us;
  const Duration idle = now - active_at_;
  if (idle < 1ms || due <= now + oversleep) {
    sched_yield();
    return;
  }
  // A timer of an idle loop may be late, and waking early would cost a spin until it is due.
  SleepPlan plan{.longest = std::min({due - now - (idle < 10ms ? oversleep : 0us), idle / 4, longest_sleep_})};
  if (link_ != nullptr) link_->prepare_to_sleep(plan);
  plan.wake_on(wake_event_);

  std::array<pollfd, std::tuple_size_v<decltype(plan.descriptors)>> watched{};
  for (std::size_t i = 0; i < plan.count; ++i) watched.at(i) = {plan.descriptors.at(i), POLLIN, 0};
  const timespec limit{0, plan.longest.count()};
  eventfd_t count = 0;
  if (ppoll(watched.data(), plan.count, &limit, nullptr) > 0 && watched.at(plan.count - 1).revents != 0)
    eventfd_read(wake_event_, &count);
}

}  // namespace uroce::host

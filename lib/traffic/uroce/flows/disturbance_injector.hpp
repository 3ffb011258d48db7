#pragma once

#include <uroce/flows/plan.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::flows {

/// Carries out a host's stalls and pauses.
class DisturbanceInjector {
 public:
  DisturbanceInjector(provider::Provider& provider, const Plan& plan, std::uint32_t host) : provider_(provider) {
    for (const Disturbance& disturbance : plan.disturbances)
      if (disturbance.host == host) coming_.push_back(disturbance);
  }

  /// `now` counts from `origin`, which is on the device's clock. Returns when the next is due.
  Time step(Time origin, Time now) {
    Time due = never;
    for (Disturbance& next : coming_) {
      if (now >= next.start) {
        if (next.kind == Disturbance::Kind::stall)
          provider_.stall_receiving(origin + now + next.length);
        else
          provider_.send_pause(next.priority, next.length);
        next.start = next.period == Duration{} ? never : now + next.period - (now - next.start) % next.period;
      }
      due = std::min(due, next.start);
    }
    return due;
  }

 private:
  provider::Provider& provider_;
  std::vector<Disturbance> coming_;
};

}  // namespace uroce::flows

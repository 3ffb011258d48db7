#include "device_meter.hpp"

namespace uroce::flows {

DeviceMeter::DeviceMeter(const traffic::Provider& provider, const Plan& plan)
    : provider_(provider),
      warmup_(plan.warmup),
      at_start_(provider.counts()),
      at_warmup_(at_start_),
      at_last_sample_(at_start_),
      pause_frames_(Series::for_plan(plan, Series::Merge::sum)),
      cnps_(pause_frames_) {}

void DeviceMeter::sample(Time now) {
  traffic::Counts current = provider_.counts();
  add_changes(current, now, pause_frames_, cnps_);
  if (last_sample_ < warmup_) at_warmup_ = current;
  at_last_sample_ = std::move(current);
  last_sample_ = now;
  next_sample_ = std::min(cnps_.next_boundary(now), now < warmup_ ? warmup_ : never);
}

void DeviceMeter::add_changes(const traffic::Counts& current, Time now, Series& pause_frames, Series& cnps) const {
  traffic::Counts changes = traffic::counts_since(at_last_sample_, current);
  // A real clock is read a little after the boundary that it was waiting for.
  const Time time = std::min(now, next_sample_);
  pause_frames.add(time, changes["tx_pause_frames"] + changes["rx_pause_frames"]);
  cnps.add(time, changes["np_cnp_sent"]);
}

void DeviceMeter::report(HostResult& into, Time now) const {
  const traffic::Counts current = provider_.counts();
  into.counts = traffic::counts_since(at_start_, current);
  into.measured_counts = traffic::counts_since(now < warmup_ ? current : at_warmup_, current);
  into.pause_frames = pause_frames_;
  into.cnps = cnps_;
  add_changes(current, now, into.pause_frames, into.cnps);
  into.busy = busy_;
}

}  // namespace uroce::flows

#include "device_meter.hpp"

namespace uroce::flows {

DeviceMeter::DeviceMeter(const provider::Provider& provider, const Plan& plan, bool is_first_lcore)
    : provider_(provider),
      is_first_lcore_(is_first_lcore),
      warmup_(plan.warmup),
      at_start_(provider.counts()),
      at_warmup_(at_start_),
      at_last_sample_(read_signals()),
      pause_frames_(Series::for_plan(plan, Series::Merge::sum)),
      cnps_(pause_frames_) {}

void DeviceMeter::sample(Time now) {
  at_last_sample_ = add_changes(now, pause_frames_, cnps_);
  if (last_sample_ < warmup_ && now >= warmup_) at_warmup_ = provider_.recent_counts();
  last_sample_ = now;
  next_sample_ = std::min(cnps_.next_boundary(now), now < warmup_ ? warmup_ : never);
}

std::optional<DeviceMeter::Signals> DeviceMeter::read_signals() const {
  if (const std::optional<Counters> counters = provider_.counters())
    return Signals{counters->tx_pause_frames + (is_first_lcore_ ? counters->rx_pause_frames : 0),
                   counters->np_cnp_sent};
  provider::Counts counts = provider_.recent_counts();
  if (counts.empty()) return std::nullopt;
  return Signals{counts["tx_pause_frames"] + counts["rx_pause_frames"], counts["np_cnp_sent"]};
}

std::optional<DeviceMeter::Signals> DeviceMeter::add_changes(Time now, Series& pause_frames, Series& cnps) const {
  const std::optional<Signals> current = read_signals();
  if (!current || !at_last_sample_) return current;
  // Someone has cleared a NIC's counters.
  if (current->pause_frames < at_last_sample_->pause_frames || current->cnps < at_last_sample_->cnps) return current;
  // A real clock is read a little after the boundary that it was waiting for.
  const Time time = std::min(now, next_sample_);
  pause_frames.add(time, current->pause_frames - at_last_sample_->pause_frames);
  cnps.add(time, current->cnps - at_last_sample_->cnps);
  return current;
}

void DeviceMeter::report(HostResult& into, Time now) const {
  const provider::Counts current = provider_.counts();
  into.counts = provider::counts_since(at_start_, current);
  into.measured_counts = provider::counts_since(last_sample_ < warmup_ ? current : at_warmup_, current);
  into.pause_frames = pause_frames_;
  into.cnps = cnps_;
  add_changes(now, into.pause_frames, into.cnps);
  into.busy = busy_;
}

}  // namespace uroce::flows

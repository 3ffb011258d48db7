#include "host_run.hpp"

#include <fmt/format.h>

#include <uroce/flows/endpoint_factory.hpp>

namespace uroce::flows {
namespace {

/// How long an endpoint waits for any completion: a peer whose NIC answers while its program is stuck would otherwise
/// hold a counted run for ever. It allows for the largest message of each QP to cross at 8 Mb/s.
Duration progress_timeout_for(const Plan& plan) {
  // A target whose disk has stalled still acknowledges commands, so only this finds it.
  for (const Group& group : plan.groups)
    if (group.target && group.timeout) return *group.timeout;
  Duration timeout = std::chrono::seconds(30);
  for (const Disturbance& disturbance : plan.disturbances) timeout = std::max(timeout, 2 * disturbance.length);
  std::uint64_t largest = 0;
  for (const Group& group : plan.groups) {
    const std::uint64_t of_all_qps = std::uint64_t{group.load.sizes.largest()} * group.load.qps;
    largest = std::max({largest, std::uint64_t{group.collective.size}, of_all_qps});
  }
  return timeout + std::chrono::microseconds(largest);
}

}  // namespace

HostRun::HostRun(provider::Provider& provider, const Plan& plan, std::uint32_t host)
    : provider_(provider),
      plan_(plan),
      is_first_lcore_(plan.hosts.at(host).port_offset == 0),
      resources_(provider, plan, demand_of(plan, host)),
      endpoints_(make_endpoints(resources_, host)),
      connector_(provider, resources_, host),
      disturbances_(provider, plan, host),
      progress_timeout_(progress_timeout_for(plan)) {
  for (const FlowQp& qp : resources_.qps())
    if (qp.index_in_flow == 0 && qp.owner->has_handshake()) handshakes_.push_back(&qp);
  has_handshakes_ = !handshakes_.empty();
  has_mrc_ = std::ranges::any_of(plan.groups, [](const Group& group) { return group.load.transport == QpType::mrc; });
}

void HostRun::connect() {
  connector_.start_connecting();
  stage_ = Stage::connecting;
}

void HostRun::start(Time at) {
  origin_ = at;
  stage_ = Stage::running;
  for (const auto& endpoint : endpoints_) {
    if (const WatchedByte* byte = endpoint->watched_byte()) watches_.emplace_back(byte, endpoint.get());
    if (endpoint->finished()) continue;
    ++unfinished_;
    wakes_.emplace(endpoint->wakes_at = Time{}, endpoint.get());
  }
}

Time HostRun::step(Time now) {
  if (now < origin_) return set_up(now);
  const Time due = run(now - origin_);
  return due == never ? never : origin_ + due;
}

Time HostRun::step_alone(Time now) {
  const Time due = step(now);
  if (stage_ == Stage::listening)
    connect();
  else if (stage_ == Stage::ready)
    start(now);
  else
    return due;
  return now;
}

void HostRun::stop() {
  attempt(*endpoints_.front(), now_, [&] { endpoints_.front()->stop(now_); });
}

void HostRun::drain(Time now) {
  // Bounded, because a real device may deliver as fast as this takes.
  for (std::uint64_t taken = 0; taken <= resources_.demand.requests && take_completions(now - origin_);)
    taken += completions_.size();
}

void HostRun::next_round() {
  endpoints_.front()->next_round();
  due_.push_back(endpoints_.front().get());
}

Time HostRun::set_up(Time now) {
  if (has_mrc_ && stage_ >= Stage::ready && !has_handshakes_) take_completions(Time{});
  Time due = connector_.step(now);
  if (has_handshakes_) due = std::min(due, advance_handshakes(now));
  if (stage_ == Stage::opening && connector_.is_listening()) stage_ = Stage::listening;
  if (stage_ == Stage::connecting && connector_.done() && handshakes_.empty()) {
    // Wait for the last RTU to leave, so that it is not counted in the run.
    if (timers_due_ == Time{}) timers_due_ = now + std::chrono::microseconds(100);
    if (now < timers_due_) return timers_due_;
    timers_due_ = {};
    connector_.stop_listening();
    aim_faults();
    // The counters are read now, because a peer may be told to start before this host is.
    if (!plan_.is_single_flow) meter_ = std::make_unique<DeviceMeter>(provider_, plan_, is_first_lcore_);
    stage_ = Stage::ready;
  }
  return std::min(due, origin_);
}

void HostRun::attempt_handshake(const FlowQp& qp, const auto& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (plan_.is_single_flow) throw;
    throw std::runtime_error(fmt::format("{} cannot connect: {}", connector_.describe(qp), error.what()));
  }
}

Time HostRun::advance_handshakes(Time now) {
  const std::size_t count = resources_.poll(completions_);
  for (const Completion& completion : std::span(completions_).first(count)) {
    FlowQp& qp = resources_.qps()[FlowQp::index_in(completion)];
    if (!qp.owner->has_handshake())
      early_completions_.push_back(completion);
    else if (completion.ok())
      attempt_handshake(qp, [&] { qp.owner->on_completions(qp, {&completion, 1}, Time{}); });
    else
      attempt_handshake(qp, [&] { on_failed_completion(*qp.owner, qp, completion); });
  }
  if (count == completions_.size()) return now;
  if (stage_ != Stage::connecting || !connector_.done()) return never;

  std::erase_if(handshakes_, [&](const FlowQp* qp) {
    bool is_done = false;
    attempt_handshake(*qp, [&] { is_done = qp->owner->advance_handshake(); });
    return is_done;
  });
  if (handshakes_.empty()) return never;
  if (count != 0 || handshakes_advanced_at_ == never) handshakes_advanced_at_ = now;
  const Time deadline = handshakes_advanced_at_ + plan_.group_of(handshakes_.front()->flow).connect_timeout();
  if (now >= deadline) connector_.throw_timeout(*handshakes_.front());
  return deadline;
}

void HostRun::aim_faults() {
  for (std::uint32_t index = 0; index < plan_.faults.size(); ++index) {
    PlannedFault fault = plan_.faults[index];
    // Packets count from the start, and a storage QP has sent its Connect by then.
    if (plan_.group_of(fault.index).kind == Group::Kind::storage) ++fault.harm.packet;
    for (const FlowQp& qp : resources_.qps())
      if (qp.flow == fault.index && qp.index_in_flow == fault.qp_index && qp.is_source == fault.at_source)
        faults_.emplace_back(index,
                             &qp.endpoint->aim(qp.is_source ? Direction::sent : Direction::received, fault.harm));
  }
}

Time HostRun::run(Time now) {
  if (meter_) meter_->note_step(now);
  // A real clock passes the end without stopping at it, and what completes later must not count.
  if (now > plan_.end && !final_) run_timers(now_ = plan_.end);
  if (!final_) now_ = now;
  if (!early_completions_.empty()) [[unlikely]]
    on_completions(std::exchange(early_completions_, {}), now);
  const bool has_more = take_completions(now);
  if (final_) return has_more ? now : never;

  // Taken out first, because an endpoint may ask to run again at once.
  for (; !wakes_.empty() && wakes_.top().first <= now; wakes_.pop())
    if (const auto [time, endpoint] = wakes_.top(); endpoint->wakes_at == time) {
      endpoint->wakes_at = never;
      due_.push_back(endpoint);
    }
  for (const auto& [byte, endpoint] : watches_)
    if (byte->has_changed()) advance(*endpoint, now);
  for (FlowEndpoint* endpoint : due_) advance(*endpoint, now);
  due_.clear();

  // Completions that are due at the same time go first. A timer that is overdue runs even if more are waiting.
  if (now > timers_due_ || (now == timers_due_ && !has_more)) run_timers(now);
  if (unfinished_ == 0 && finished_at_ == never) {
    finished_at_ = now;
    stage_ = Stage::finished;
  }
  return has_more ? now : std::min(timers_due_, wakes_.empty() || final_ ? never : wakes_.top().first);
}

void HostRun::attempt(FlowEndpoint& endpoint, Time now, const auto& action) {
  if (endpoint.failed()) return;
  const bool was_finished = endpoint.finished();
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (plan_.is_single_flow) throw;
    endpoint.fail(error.what(), dynamic_cast<const WrongData*>(&error) != nullptr, now);
  }
  if (was_finished || (!endpoint.failed() && !endpoint.finished())) return;
  --unfinished_;
  for (FlowEndpoint* follower : endpoint.followers)
    if (--follower->awaited == 0) wakes_.emplace(follower->wakes_at = now, follower);
}

bool HostRun::take_completions(Time now) {
  for (;;) {
    const std::size_t count = resources_.poll(completions_);
    if (count != 0) on_completions(std::span(completions_).first(count), now);
    // MRC has no RNR NAK, so each receive must be replaced before its ACK lets the peer send the next message.
    if (count != completions_.size() || !has_mrc_) return count == completions_.size();
  }
}

void HostRun::on_completions(std::span<const Completion> taken, Time now) {
  // The state of many QPs outgrows the cache. Fetched together, it costs two misses and not two for each completion.
  if (const std::deque<FlowQp>& qps = resources_.qps(); qps.size() > 256) {
    for (const Completion& completion : taken) prefetch(&qps[FlowQp::index_in(completion)]);
    for (const Completion& completion : taken) {
      const FlowQp& qp = qps[FlowQp::index_in(completion)];
      qp.owner->prefetch_for(qp, completion);
    }
  }
  for (auto first = taken.begin(), last = first; first != taken.end(); first = last) {
    const std::uint32_t index = FlowQp::index_in(*first);
    last = first->ok() ? std::find_if(first + 1, taken.end(),
                                      [&](const Completion& completion) {
                                        return !completion.ok() || FlowQp::index_in(completion) != index;
                                      })
                       : first + 1;
    FlowQp& qp = resources_.qps()[index];
    FlowEndpoint& endpoint = *qp.owner;
    attempt(endpoint, now, [&] {
      if (first->ok()) [[likely]]
        endpoint.on_completions(qp, {first, last}, now);
      else
        on_failed_completion(endpoint, qp, *first);
    });
    endpoint.last_completion = now;
    if (!final_ && (due_.empty() || due_.back() != &endpoint)) due_.push_back(&endpoint);
  }
}

void HostRun::on_failed_completion(const FlowEndpoint& endpoint, const FlowQp& qp, const Completion& completion) {
  if (completion.status != Status::flushed) throw std::runtime_error(endpoint.explain(completion.status));
  // A send that fails has its own completion, and an end that only answers has lost nothing.
  if (endpoint.finished()) return;
  if (qp.endpoint->state() != ConnectionState::established) throw std::runtime_error(qp.why_closed());
  if (!FlowQp::is_receive(completion)) throw std::runtime_error("the QP failed on a request from its peer");
}

void HostRun::advance(FlowEndpoint& endpoint, Time now) {
  attempt(endpoint, now, [&] {
    if (endpoint.awaited != 0) return;
    if (!endpoint.is_waiting()) endpoint.last_completion = now;
    if (const Time due = endpoint.advance(now); due < endpoint.wakes_at)
      wakes_.emplace(endpoint.wakes_at = due, &endpoint);
  });
}

void HostRun::run_timers(Time now) {
  if (meter_ && now >= meter_->next_sample()) {
    for (const auto& endpoint : endpoints_) endpoint->sample(meter_->next_sample());
    meter_->sample(now);
  }
  if (now >= plan_.end) {
    finished_at_ = std::min(finished_at_, now);
    stage_ = Stage::finished;
    final_ = result();
    timers_due_ = never;
    return;
  }
  if (now >= next_stuck_check_) fail_stuck_endpoints(now);
  timers_due_ = std::min(
      {meter_ ? meter_->next_sample() : never, next_stuck_check_, disturbances_.step(origin_, now), plan_.end});
}

void HostRun::fail_stuck_endpoints(Time now) {
  for (const auto& endpoint : endpoints_)
    attempt(*endpoint, now, [&] {
      if (endpoint->is_waiting() && now - endpoint->last_completion > progress_timeout_)
        throw std::runtime_error(fmt::format(
            "the peer answers, but takes no messages: nothing has completed for {:.3g} s; check that its program runs",
            to_seconds(progress_timeout_)));
    });
  next_stuck_check_ = now + std::chrono::seconds(1);
}

HostResult HostRun::result() const {
  if (final_) return *final_;
  HostResult result{.elapsed = std::min(now_, finished_at_), .finished = stage_ == Stage::finished};
  for (const auto& endpoint : endpoints_) endpoint->report(result, now_);
  result.slowdowns = resources_.slowdowns;
  for (const auto& [index, outcome] : faults_)
    if (std::optional<Time>& at = result.faults.emplace_back(index, *outcome).second.at)
      at = std::max(*at, origin_) - origin_;
  if (meter_ && origin_ != never) meter_->report(result, now_);
  return result;
}

}  // namespace uroce::flows

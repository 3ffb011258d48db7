#include "host_run.hpp"

#include <fmt/format.h>

#include <uroce/flows/cast.hpp>

namespace uroce::flows {
namespace {

/// How long an actor waits for any completion: a peer whose NIC answers while its program is stuck would otherwise hold
/// a counted run for ever. It allows for the largest message of each QP to cross at 8 Mb/s.
Duration patience_for(const Plan& plan) {
  Duration patience = std::chrono::seconds(30);
  for (const Disturbance& disturbance : plan.disturbances) patience = std::max(patience, 2 * disturbance.length);
  std::uint64_t largest = 0;
  for (const Group& group : plan.groups)
    largest = std::max<std::uint64_t>(
        {largest, group.collective.size, std::uint64_t{group.load.sizes.largest()} * group.load.qps});
  return patience + std::chrono::microseconds(largest);
}

}  // namespace

HostRun::HostRun(provider::Provider& provider, const Plan& plan, std::uint32_t host)
    : provider_(provider),
      plan_(plan),
      is_first_lcore_(plan.hosts.at(host).port_offset == 0),
      site_(provider, plan, demands_of(plan).at(host)),
      actors_(make_actors(site_, host)),
      connector_(provider, site_, host),
      disturber_(provider, plan, host),
      patience_(patience_for(plan)) {}

void HostRun::connect() {
  connector_.start_calling();
  stage_ = Stage::connecting;
}

void HostRun::start(Time at) {
  origin_ = at;
  stage_ = Stage::running;
  for (const auto& actor : actors_) {
    if (actor->polls_memory()) memory_poller_ = actor.get();
    if (actor->finished()) continue;
    ++unfinished_;
    wakes_.emplace(actor->wakes_at = Time{}, actor.get());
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
  attempt(*actors_.front(), now_, [&] { actors_.front()->stop(now_); });
}

void HostRun::drain(Time now) {
  // Bounded, because a real device may deliver as fast as this takes.
  for (std::uint64_t taken = 0; taken <= site_.demand.requests && take_completions(now - origin_);)
    taken += completions_.size();
}

void HostRun::next_round() {
  actors_.front()->next_round();
  due_.push_back(actors_.front().get());
}

Time HostRun::set_up(Time now) {
  const Time due = connector_.step(now);
  if (stage_ == Stage::opening && connector_.is_listening()) stage_ = Stage::listening;
  if (stage_ == Stage::connecting && connector_.done()) {
    // The last connection's confirmation has still to leave, and is no part of the run.
    if (housekeeping_due_ == Time{}) housekeeping_due_ = now + std::chrono::microseconds(100);
    if (now < housekeeping_due_) return housekeeping_due_;
    housekeeping_due_ = {};
    connector_.stop_listening();
    aim_faults();
    // Not at the start, of which a peer may hear first.
    if (!plan_.is_single_flow) meter_ = std::make_unique<DeviceMeter>(provider_, plan_, is_first_lcore_);
    stage_ = Stage::ready;
  }
  return std::min(due, origin_);
}

void HostRun::aim_faults() {
  for (std::uint32_t index = 0; index < plan_.faults.size(); ++index) {
    const PlannedFault& fault = plan_.faults[index];
    for (const Channel& channel : site_.channels())
      if (channel.flow == fault.index && channel.lane == fault.lane && channel.is_source == fault.at_source)
        faults_.emplace_back(
            index, &channel.endpoint->aim(channel.is_source ? Direction::sent : Direction::received, fault.harm));
  }
}

Time HostRun::run(Time now) {
  if (meter_) meter_->note_step(now);
  // A real clock passes the end without stopping at it, and what completes later must not count.
  if (now > plan_.end && !final_) keep_house(now_ = plan_.end);
  if (!final_) now_ = now;
  const bool has_more = take_completions(now);
  if (final_) return has_more ? now : never;

  // Taken out first, because an actor may ask to run again at once.
  for (; !wakes_.empty() && wakes_.top().first <= now; wakes_.pop())
    if (const auto [time, actor] = wakes_.top(); actor->wakes_at == time) {
      actor->wakes_at = never;
      due_.push_back(actor);
    }
  if (memory_poller_ != nullptr && due_.empty()) due_.push_back(memory_poller_);
  for (Actor* actor : due_) advance(*actor, now);
  due_.clear();

  // Completions of this very moment come first, but a busy host must get round to it.
  if (now > housekeeping_due_ || (now == housekeeping_due_ && !has_more)) keep_house(now);
  if (unfinished_ == 0 && finished_at_ == never) {
    finished_at_ = now;
    stage_ = Stage::finished;
  }
  return has_more ? now : std::min(housekeeping_due_, wakes_.empty() || final_ ? never : wakes_.top().first);
}

void HostRun::attempt(Actor& actor, Time now, const auto& action) {
  if (actor.failed()) return;
  const bool was_finished = actor.finished();
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (plan_.is_single_flow) throw;
    actor.fail(error.what(), dynamic_cast<const WrongData*>(&error) != nullptr, now);
  }
  if (!was_finished && (actor.failed() || actor.finished())) --unfinished_;
}

bool HostRun::take_completions(Time now) {
  const std::span<const Completion> taken = std::span(completions_).first(site_.poll(completions_));
  for (auto first = taken.begin(), last = first; first != taken.end(); first = last) {
    const std::uint32_t index = Channel::index_in(*first);
    last = first->ok() ? std::find_if(first + 1, taken.end(),
                                      [&](const Completion& completion) {
                                        return !completion.ok() || Channel::index_in(completion) != index;
                                      })
                       : first + 1;
    Channel& channel = site_.channels()[index];
    Actor& actor = *channel.actor;
    attempt(actor, now, [&] {
      if (first->ok()) [[likely]]
        actor.on_completions(channel, {first, last}, now);
      else
        on_failed_completion(actor, channel, *first);
    });
    actor.last_completion = now;
    if (!final_ && (due_.empty() || due_.back() != &actor)) due_.push_back(&actor);
  }
  return taken.size() == completions_.size();
}

void HostRun::on_failed_completion(const Actor& actor, const Channel& channel, const Completion& completion) {
  if (completion.status != Status::flushed) throw std::runtime_error(actor.explain(completion.status));
  // A send that fails has its own completion, and an end that only answers has lost nothing.
  if (actor.finished()) return;
  if (channel.endpoint->state() != ConnectionState::established) throw std::runtime_error(channel.why_closed());
  if (!Channel::is_receive(completion)) throw std::runtime_error("the QP failed on a request from its peer");
}

void HostRun::advance(Actor& actor, Time now) {
  attempt(actor, now, [&] {
    if (!actor.is_waiting()) actor.last_completion = now;
    if (const Time due = actor.advance(now); due < actor.wakes_at) wakes_.emplace(actor.wakes_at = due, &actor);
  });
}

void HostRun::keep_house(Time now) {
  if (meter_ && now >= meter_->next_sample()) {
    for (const auto& actor : actors_) actor->sample(meter_->next_sample());
    meter_->sample(now);
  }
  if (now >= plan_.end) {
    finished_at_ = std::min(finished_at_, now);
    stage_ = Stage::finished;
    final_ = result();
    housekeeping_due_ = never;
    return;
  }
  if (now >= next_stuck_check_) give_up_on_stuck(now);
  housekeeping_due_ =
      std::min({meter_ ? meter_->next_sample() : never, next_stuck_check_, disturber_.step(origin_, now), plan_.end});
}

void HostRun::give_up_on_stuck(Time now) {
  for (const auto& actor : actors_)
    attempt(*actor, now, [&] {
      if (actor->is_waiting() && now - actor->last_completion > patience_)
        throw std::runtime_error(fmt::format(
            "the peer answers, but takes no messages: nothing has completed for {:.0f} s; check that its program runs",
            to_seconds(patience_)));
    });
  next_stuck_check_ = now + std::chrono::seconds(1);
}

HostResult HostRun::result() const {
  if (final_) return *final_;
  HostResult result{.elapsed = std::min(now_, finished_at_), .finished = stage_ == Stage::finished};
  for (const auto& actor : actors_) actor->report(result, now_);
  for (const auto& [index, outcome] : faults_)
    if (std::optional<Time>& at = result.faults.emplace_back(index, *outcome).second.at)
      at = std::max(*at, origin_) - origin_;
  if (meter_ && origin_ != never) meter_->report(result, now_);
  return result;
}

}  // namespace uroce::flows

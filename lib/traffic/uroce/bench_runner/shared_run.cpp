#include "shared_run.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>

#include "shares.hpp"

namespace uroce::bench {

SharedRun::SharedRun(ports::PathSet& paths, const BenchPlan& plan, const BenchRun& run, std::size_t lcores)
    : paths_(paths), run_(run), whole_(whole_plan(plan, paths.shares().size())), inboxes_(lcores) {
  std::uint64_t needed = 0;
  for (const BenchPlan& share : divide_plan(plan, paths.shares().size())) {
    needed += share.memory_needed(Role::client);
    assign(paths.shares()[assigned_], share);
  }
  if (needed > ports::memory_for_runs())
    throw std::invalid_argument(
        fmt::format("the run needs {} MiB, more than half of this machine's memory; lower -s, -q or -t", needed >> 20));
}

void SharedRun::assign(const ports::PathSet::Share& share, BenchPlan plan) {
  ++unfinished_;
  inboxes_[share.lcore].work.push_back({assigned_++, share.path, std::move(plan)});
  inboxes_[share.lcore].has_work = true;
}

std::vector<SharedRun::Assignment> SharedRun::take_work_for(std::size_t lcore) {
  const std::scoped_lock lock(mutex_);
  inboxes_[lcore].has_work = false;
  return std::exchange(inboxes_[lcore].work, {});
}

void SharedRun::start(Time now) {
  const std::scoped_lock lock(mutex_);
  started_ = std::min(started_, now);
  ++running_;
}

void SharedRun::show_progress(const Assignment& assignment, BenchResult so_far, Time now) {
  const std::scoped_lock lock(mutex_);
  progress_[assignment.number] = std::move(so_far);
  if (++updates_ < running_) return;
  updates_ = 0;
  std::vector<BenchResult> all;
  all.reserve(progress_.size());
  for (const auto& [number, result] : progress_) all.push_back(result);
  run_.on_progress(add_up(whole_, all), now);
}

void SharedRun::record(const Assignment& assignment, BenchResult result) {
  paths_.add_bytes(assignment.path, result.bytes());
  progress_[assignment.number] = result;
  results_.push_back(std::move(result));
}

void SharedRun::finish(const Assignment& assignment, BenchResult result) {
  const std::scoped_lock lock(mutex_);
  record(assignment, std::move(result));
  --running_;
  --unfinished_;
}

void SharedRun::hand_over(const Assignment& assignment, std::optional<BenchResult> so_far, Time now) {
  const std::scoped_lock lock(mutex_);
  const BenchPlan& plan = assignment.plan;
  std::uint64_t completed = 0;
  if (so_far) --running_;
  if (so_far && counts_without_server(plan)) {
    completed = so_far->client.completed;
    // It may have learnt of the failure only after its time was up.
    so_far->client.elapsed = std::min(so_far->client.elapsed, plan.load().end - plan.flow.start);
    record(assignment, std::move(*so_far));
  }
  // A share that was handed over before has had its time counted from then.
  BenchPlan timed = plan;
  timed.flow.start = whole_.flow.start;
  timed.flow.load.end = whole_.load().end;
  if (std::optional<BenchPlan> rest = rest_of(timed, completed, now - std::min(now, started_));
      rest && stop_requested == 0) {
    const std::vector<ports::PathSet::Share>& shares = paths_.shares();
    while (paths_.is_lost(shares[next_share_ % shares.size()].path)) ++next_share_;
    assign(shares[next_share_++ % shares.size()], std::move(*rest));
  }
  --unfinished_;
}

void SharedRun::add_counters(std::size_t port, const Counters& counters) {
  const std::scoped_lock lock(mutex_);
  counters_.add(port, counters);
}

BenchResult SharedRun::result() const {
  if (results_.empty()) throw std::runtime_error("no share of the run was completed before it ended");
  BenchResult sum = add_up(whole_, results_);
  sum.counters = counters_.total();
  return sum;
}

}  // namespace uroce::bench

#pragma once

#include <uroce/bench_runner/run.hpp>

namespace uroce::bench {

/// What the lcores of a benchmark's client have in common: the shares that each is to run, and their results.
class SharedRun : Pinned {
 public:
  struct Assignment {
    /// Among all that this run has made.
    std::size_t number = 0;
    std::size_t path = 0;
    BenchPlan plan{};
  };

  SharedRun(ports::PathSet& paths, const BenchPlan& plan, const BenchRun& run, std::size_t lcores);

  // These two take no lock.
  bool has_work_for(std::size_t lcore) const { return inboxes_[lcore].has_work.load(std::memory_order_relaxed); }
  bool done() const { return unfinished_ == 0; }

  std::vector<Assignment> take_work_for(std::size_t lcore);
  /// Its client has started to send.
  void start(Time now);
  void show_progress(const Assignment& assignment, BenchResult so_far, Time now);
  void finish(const Assignment& assignment, BenchResult result);
  /// Its path is lost. `so_far` is empty if it had not started.
  void hand_over(const Assignment& assignment, std::optional<BenchResult> so_far, Time now);
  void add_counters(std::size_t port, const Counters& counters);

  /// Once it is done.
  BenchResult result() const;

 private:
  struct Inbox {
    std::atomic<bool> has_work = false;
    std::vector<Assignment> work{};
  };

  void assign(const ports::PathSet::Share& share, BenchPlan plan);
  void record(const Assignment& assignment, BenchResult result);

  ports::PathSet& paths_;
  const BenchRun& run_;
  BenchPlan whole_;
  std::vector<Inbox> inboxes_;
  std::atomic<std::size_t> unfinished_ = 0;

  std::mutex mutex_;
  std::size_t assigned_ = 0;
  std::size_t next_share_ = 0;
  std::size_t running_ = 0;
  std::size_t updates_ = 0;
  Time started_ = never;
  /// By assignment. It only grows, even where a lost share does not count.
  std::map<std::size_t, BenchResult> progress_;
  std::vector<BenchResult> results_;
  ports::CounterSum counters_;
};

}  // namespace uroce::bench

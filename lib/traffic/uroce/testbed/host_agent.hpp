#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include <uroce/flows/host_run.hpp>
#include <uroce/testbed/roster.hpp>
#include <uroce/testbed/watched_line.hpp>

namespace uroce::testbed {

/// One host of a run, on a real device and clock, doing as the leader says. Each lcore steps a `Share` until it is
/// done, and the first of them minds the line.
class HostAgent : Pinned {
 public:
  struct Setup {
    std::uint32_t host = 0;
    Seat seat{};
    /// Bits per second.
    std::optional<double> line_rate{};
    std::function<bool()> stop_requested{};
  };

  class Share : Pinned {
   public:
    Share(HostAgent& agent, std::uint32_t lcore, provider::Provider& provider)
        : agent_(agent), lcore_(lcore), provider_(provider) {}

    /// Returns when it next needs calling, unless a frame arrives first.
    Time step(Time now);
    bool done() const { return agent_.order_ == Message::Kind::leave; }

   private:
    void obey(Time now);

    HostAgent& agent_;
    std::uint32_t lcore_;
    provider::Provider& provider_;
    std::unique_ptr<flows::HostRun> run_;
    bool may_build_ = true;
    bool is_going_ = false;
    Time next_look_{};
    std::uint64_t answered_ = 0;
  };

  HostAgent(const flows::Plan& plan, Line& leader, Setup setup);

 private:
  /// What an lcore has to tell.
  struct Desk {
    flows::HostRun::Stage stage = flows::HostRun::Stage::opening;
    /// The last of `questions_` that `result` answers.
    std::uint64_t answered = 0;
    std::optional<flows::HostResult> result{};
  };

  void mind_line(Time now);
  void take_order(const Message& order, Time now);
  void tell_stage();
  void tell_result();

  const flows::Plan& whole_;
  WatchedLine leader_;
  Setup setup_;
  std::string machine_;
  std::unique_ptr<LcorePlan> plan_;
  Time origin_{};
  std::optional<double> cpu_at_start_;
  flows::HostRun::Stage told_stage_ = flows::HostRun::Stage::opening;
  std::uint64_t told_answers_ = 0;
  bool told_of_stop_ = false;

  std::atomic<Message::Kind> order_ = Message::Kind::begin;
  std::atomic<std::uint64_t> questions_ = 0;
  std::mutex mutex_;
  std::vector<Desk> desks_;
  std::string failure_;
};

}  // namespace uroce::testbed

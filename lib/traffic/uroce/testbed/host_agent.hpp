#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include <uroce/flows/host_run.hpp>
#include <uroce/testbed/heartbeat_connection.hpp>
#include <uroce/testbed/host_addresses.hpp>

namespace uroce::testbed {

/// One host of a run, on a real device and clock, doing as the leader says. Each lcore steps a `LcoreRun` until it is
/// done, and the first of them also talks to the leader.
class HostAgent : Pinned {
 public:
  struct Setup {
    std::uint32_t host = 0;
    HostAddress address{};
    /// Bits per second.
    std::optional<double> line_rate{};
    std::function<bool()> stop_requested{};
  };

  class LcoreRun : Pinned {
   public:
    LcoreRun(HostAgent& agent, std::uint32_t lcore, provider::Provider& provider)
        : agent_(agent), lcore_(lcore), provider_(provider) {}

    /// Returns when it next needs calling, unless a frame arrives first.
    Time step(Time now);
    bool done() const { return agent_.order_ == Message::Kind::leave; }

   private:
    void follow_order(Time now);

    HostAgent& agent_;
    std::uint32_t lcore_;
    provider::Provider& provider_;
    std::unique_ptr<flows::HostRun> run_;
    bool may_build_ = true;
    bool is_active_ = false;
    Time next_poll_{};
    std::uint64_t answered_ = 0;
  };

  HostAgent(const flows::Plan& plan, ControlConnection& leader, Setup setup);

 private:
  /// What an lcore last published, under `mutex_`.
  struct LcoreState {
    flows::HostRun::Stage stage = flows::HostRun::Stage::opening;
    /// The last of `questions_` that `result` answers.
    std::uint64_t answered = 0;
    std::optional<flows::HostResult> result{};
  };

  void poll_leader(Time now);
  void take_order(const Message& order, Time now);
  void send_stage();
  void send_result();

  const flows::Plan& whole_;
  HeartbeatConnection leader_;
  Setup setup_;
  std::string machine_;
  std::unique_ptr<LcorePlan> plan_;
  Time origin_{};
  std::optional<double> cpu_at_start_;
  flows::HostRun::Stage sent_stage_ = flows::HostRun::Stage::opening;
  std::uint64_t sent_answers_ = 0;
  bool sent_interrupt_ = false;

  std::atomic<Message::Kind> order_ = Message::Kind::begin;
  std::atomic<std::uint64_t> questions_ = 0;
  std::mutex mutex_;
  std::vector<LcoreState> lcores_;
  std::string failure_;
};

}  // namespace uroce::testbed

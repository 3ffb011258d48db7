#pragma once

#include <mutex>
#include <thread>

#include <uroce/fabric/captures.hpp>
#include <uroce/fabric/live_switch.hpp>
#include <uroce/runners/network_meter.hpp>
#include <uroce/scenario/scenario.hpp>

namespace uroce::testbed {

/// A run's fabric in real time, between the shared-memory links of its hosts.
class SwitchThread : Pinned {
 public:
  /// `links` are names, by host.
  SwitchThread(const scenario::Run& run, const std::vector<std::string>& links);

  /// The common start: links fail and return from now on, and the ports are measured.
  void start();
  /// Adds what the ports have seen, or why the switch has failed.
  void report(results::RunResult& into);

 private:
  void forward(const std::stop_token& stop);
  void sample();
  /// Makes the forwarding thread yield first, because it would otherwise take the mutex again at once.
  std::unique_lock<std::mutex> lock_switch();

  const flows::Plan& plan_;
  fabric::LiveSwitch switch_;
  fabric::Captures captures_;
  std::optional<runners::NetworkMeter> meter_;
  Time now_{};
  Time origin_{};
  Time sampled_at_{};
  std::string error_;
  std::mutex mutex_;
  std::atomic<bool> is_wanted_ = false;
  std::jthread thread_;
};

}  // namespace uroce::testbed

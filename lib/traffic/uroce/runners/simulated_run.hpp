#pragma once

#include <deque>

#include <uroce/fabric/simulator.hpp>
#include <uroce/flows/host_run.hpp>
#include <uroce/provider/native_provider.hpp>
#include <uroce/runners/network_meter.hpp>
#include <uroce/scenario/scenario.hpp>

namespace uroce::runners {

/// Runs all hosts of a run on its simulated fabric, in virtual time.
class SimulatedRun : Pinned {
 public:
  using WrapLink = decltype(fabric::SimulatorOptions::wrap_link);

  /// Whether anything reads a payload or an ICRC. Otherwise frames carry neither, which changes no figure.
  static bool reads_payloads(const scenario::Run& run);
  /// Roughly what all its hosts will take.
  static std::uint64_t memory_needed(const scenario::Run& run);

  /// With `wrap_link`, frames are always whole.
  explicit SimulatedRun(const scenario::Run& run, WrapLink wrap_link = {});

  /// Connects the hosts, and runs them to the end. Every few thousand polls it asks `keep_going`, which may take a
  /// `result`. It returns that too if hosts cannot connect, with the error.
  results::RunResult run(const std::function<bool()>& keep_going = [] { return true; });
  results::RunResult result();
  /// Since the start.
  Time now() const { return meter_ ? simulator_.now() - origin_ : Time{}; }

 private:
  struct Host {
    Host(Device& device, const flows::Plan& plan, std::uint32_t index) : provider(device), run(provider, plan, index) {}

    provider::NativeProvider provider;
    flows::HostRun run;
  };

  /// False if it was stopped first.
  bool run_until_all_are(flows::HostRun::Stage stage, const std::function<bool()>& keep_going);

  flows::Plan plan_;
  fabric::Simulator simulator_;
  std::deque<Host> hosts_;
  std::optional<NetworkMeter> meter_;
  Time origin_{};
  double cpu_at_first_ = results::thread_cpu_seconds();
  bool interrupted_ = false;
  std::string error_;
};

}  // namespace uroce::runners

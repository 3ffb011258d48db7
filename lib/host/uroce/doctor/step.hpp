#pragma once

#include <functional>
#include <string>

#include <uroce/base/time.hpp>
#include <uroce/json/json.hpp>

namespace uroce::doctor {

enum class Outcome : std::uint8_t { passed, skipped, failed, crashed, timed_out };

std::string_view name_of(Outcome outcome);

/// What a step of `doctor --test` found.
struct StepResult {
  Outcome outcome = Outcome::passed;
  /// For a step that was skipped, why.
  std::string message{};
  Json details = Json::object();
  /// The end of what its process wrote to standard output and standard error.
  std::string log{};
  Duration elapsed{};

  bool is_failure() const { return outcome >= Outcome::failed; }
};

/// Runs a step in a copy of this process, which must have one thread. DPDK can start only once in a process, and a
/// driver may crash or hang. An exception fails the step.
StepResult run_in_child(const std::function<StepResult()>& step, Duration timeout);

}  // namespace uroce::doctor

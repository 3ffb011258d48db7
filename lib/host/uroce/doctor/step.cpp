#include "step.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include <uroce/base/text.hpp>
#include <uroce/process/child_process.hpp>

#include "system.hpp"

namespace uroce::doctor {
namespace {

constexpr std::size_t longest_log = 16 << 10;

int report_step(const std::function<StepResult()>& step, const CapturedOutput& answer) {
  StepResult result;
  try {
    result = step();
  } catch (const std::exception& failure) {
    result = {Outcome::failed, failure.what()};
  }
  std::fflush(nullptr);
  const std::string text = json_text(Json::array({result.outcome, result.message, result.details}));
  return write(answer.descriptor(), text.data(), text.size()) == std::ssize(text) ? 0 : 1;
}

StepResult result_of(int status, const CapturedOutput& answer) {
  const Json said = Json::parse(answer.text(), nullptr, false);
  if (status == 0 && said.is_array()) return {said.at(0).get<Outcome>(), said.at(1).get<std::string>(), said.at(2)};
  return {Outcome::crashed, "its process " + describe_end(status)};
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  return std::array{"passed", "skipped", "failed", "crashed", "timed_out"}.at(static_cast<std::size_t>(outcome));
}

StepResult run_in_child(const std::function<StepResult()>& step, Duration timeout) {
  const CapturedOutput answer;
  const CapturedOutput log;
  const auto start = std::chrono::steady_clock::now();
  std::fflush(nullptr);
  ChildProcess child([&] { return report_step(step, answer); },
                     {.parent_death_signal = SIGKILL,
                      .descriptors = {{STDOUT_FILENO, log.descriptor()}, {STDERR_FILENO, log.descriptor()}}});
  StepResult result{Outcome::timed_out, fmt::format("it was killed after {}", format_duration(timeout))};
  if (const std::optional<int> status = child.wait_for(timeout)) {
    result = result_of(*status, answer);
  } else {
    child.send_signal(SIGKILL);
    if (!child.wait_for(std::chrono::seconds(10))) result.message += ", and is stuck in the kernel";
  }
  result.log = log.text(longest_log);
  result.elapsed = std::chrono::steady_clock::now() - start;
  return result;
}

}  // namespace uroce::doctor

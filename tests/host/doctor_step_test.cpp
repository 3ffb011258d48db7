#include <gmock/gmock.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>

#include <uroce/doctor/test_report.hpp>

namespace uroce::doctor {
namespace {

using testing::HasSubstr;

StepResult run_patiently(const std::function<StepResult()>& step) {
  return run_in_child(step, std::chrono::minutes(2));
}

TEST(DoctorStep, ReturnsItsResultAndItsOutput) {
  const StepResult result = run_patiently([] {
    std::puts("said");
    return StepResult{Outcome::skipped, "why", {{"count", 3}}};
  });
  EXPECT_EQ(result.outcome, Outcome::skipped);
  EXPECT_EQ(result.message, "why");
  EXPECT_EQ(result.details.at("count"), 3);
  EXPECT_EQ(result.log, "said\n");
}

TEST(DoctorStep, FailsByAnException) {
  const StepResult result = run_patiently([]() -> StepResult { throw std::runtime_error("refused"); });
  EXPECT_EQ(result.outcome, Outcome::failed);
  EXPECT_EQ(result.message, "refused");
}

TEST(DoctorStep, SurvivesACrashAndKeepsTheLastWords) {
  const StepResult result = run_patiently([] {
    std::fputs("last words", stderr);
    std::raise(SIGKILL);
    return StepResult{};
  });
  EXPECT_EQ(result.outcome, Outcome::crashed);
  EXPECT_THAT(result.message, HasSubstr("SIGKILL"));
  EXPECT_EQ(result.log, "last words");
  EXPECT_EQ(run_patiently([]() -> StepResult { _exit(0); }).outcome, Outcome::crashed);
}

TEST(DoctorStep, SurvivesAHang) {
  const auto hang = []() -> StepResult {
    for (;;) pause();
  };
  EXPECT_EQ(run_in_child(hang, std::chrono::milliseconds(20)).outcome, Outcome::timed_out);
}

TEST(DoctorReport, HoldsNoAddressAndNoHostName) {
  utsname system{};
  uname(&system);
  const auto cleaned = [](const std::string& text) -> std::string {
    return without_private_text({{"nested", {text}}}).at("nested").at(0);
  };
  EXPECT_EQ(cleaned("192.0.2.1: no answer from [2001:db8::1]:7, 192.0.2.2:4791 or fe80::1/64."),
            "<address>: no answer from [<address>]:7, <address>:4791 or <address>/64.");
  EXPECT_EQ(cleaned("mac:02:00:00:00:00:0A, ::ffff:192.0.2.1."), "mac:<address>, <address>.");
  EXPECT_EQ(cleaned(std::string("on ") + system.nodename + '.'), "on <host>.");
  const std::string harmless = "pci:0000:03:00.0 has 28.39.1002 and prio-pfc 3:on at 12:30:01, in std::abs";
  EXPECT_EQ(cleaned(harmless), harmless);
}

}  // namespace
}  // namespace uroce::doctor

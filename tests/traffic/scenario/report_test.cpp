#include <numeric>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

/// Three senders, whose results a test may change as if they came from real hosts.
struct Report : testing::Test {
  void gather(std::string_view thresholds = "") {
    scenario = scenario_from(fmt::format(R"(fabric.hosts = 4
      flow = [{{name = 'slow', from = 'h1', to = 'h0', rate = '1Gbps', size = '4k', duration = '2ms', verify = true}},
              {{name = 'fast', from = 'h2..h3', to = 'h0', rate = '4Gbps', size = '4k', duration = '2ms'}}]
      threshold = [{}])",
                                         thresholds));
    result = runners::SimulatedRun(scenario.runs[0]).run();
  }

  void leave_the_simulation() {
    result.medium = "hosts";
    result.network.reset();
  }

  flows::HostResult& host(std::size_t index) {
    std::optional<flows::HostResult>& found = result.hosts[index];
    if (!found) throw std::logic_error("the host has no result");
    return *found;
  }
  Json report() const {
    return results::make_report(scenario, std::vector<Json>(1, results::summarise(scenario.runs[0], result)));
  }
  std::string text() const { return fmt::format("{}", fmt::join(results::report_lines(report()), "\n")); }

  scenario::Scenario scenario;
  results::RunResult result;
};

TEST_F(Report, AddsUpItsFlows) {
  gather();
  const Json run = report();
  EXPECT_EQ(run["messages"], 61 + 2 * 244);
  EXPECT_EQ(run["groups"][1]["bytes"], 2 * 244 * 4096);
  EXPECT_NEAR(number(run["goodput_gbps"]), 9, 0.05);
  EXPECT_NEAR(number(run["fairness"]), 81.0 / (3 * 33), 0.002);
  EXPECT_NEAR(number(run["utilisation"]), 0.09 * (4096 + 98) / 4096, 0.001);
  // The bins began at 1 µs, and have been merged to stay within 200.
  EXPECT_EQ(run["series"]["interval_us"], 16);
  const std::vector<double> rates = run["series"]["goodput_gbps"];
  EXPECT_EQ(rates.size(), 126);
  EXPECT_NEAR(std::accumulate(rates.begin(), rates.end() - 1, 0.0) / 125, 9, 0.1);
  EXPECT_THAT(text(), testing::AllOf(HasSubstr("Simulated"), testing::ContainsRegex("slow +h1 > h0 +0.99")));
}

TEST_F(Report, IsTheSameForTheSameSeed) {
  const auto run_with = [](int seed) {
    Json run =
        good_report_of(fmt::format("seed = {}\nfabric = {{hosts = 4, loss = 0.01}}\n"
                                   "flow = [{{pattern = 'all-to-all', size = '1..32k', count = 20}}]",
                                   seed));
    run.erase("cpu_seconds");
    return run;
  };
  EXPECT_EQ(run_with(1), run_with(1));
  EXPECT_NE(run_with(1)["bytes"], run_with(2)["bytes"]);
}

TEST_F(Report, JudgesThresholdsOnTotalsAndOnEachFlow) {
  gather(
      "{metric = 'goodput_gbps', min = 8}, {metric = 'goodput_gbps', flow = 'fast', max = 5},"
      "{metric = 'goodput_gbps', flow = 'fast', each = true, max = 5}, {metric = 'goodput_gbps', each = true, min = "
      "2}");
  const Json run = report();
  std::vector<bool> passed;
  for (const Json& threshold : run["thresholds"]) passed.push_back(threshold["passed"]);
  EXPECT_THAT(passed, ElementsAre(true, false, true, false));
  EXPECT_EQ(run["thresholds"][3]["value"], run["flows"][0]["goodput_gbps"]);
  EXPECT_EQ(run["ok"], false);
  EXPECT_THAT(text(), HasSubstr("FAILED"));
}

TEST_F(Report, HasNullForACountThatAHostCannotTellAndFailsItsThreshold) {
  gather("{metric = 'cnps', max = 0}");
  EXPECT_EQ(report()["ok"], true);
  leave_the_simulation();
  host(1).counts.clear();
  host(1).flows[0].counts.clear();
  const Json run = report();
  for (const char* key : {"cnps", "retransmitted_packets", "pause_frames", "dropped_packets"})
    EXPECT_EQ(run[key], nullptr) << key;
  EXPECT_EQ(run["flows"][0]["cnps"], nullptr);
  EXPECT_EQ(run["flows"][1]["cnps"], 0);
  EXPECT_EQ(run["ok"], false);
}

TEST(Verification, FailsWhenThereWasNothingToCheck) {
  for (const char* table : {"flow", "storage"}) {
    const Json run =
        report_of(fmt::format("duration = '20us'\n[[{0}]]\nto = 'h1'\nsize = 64\nverify = true\n[[{0}]]\nname = "
                              "'large'\nto = 'h1'\nsize = '1M'\nstart = '10us'\nverify = true",
                              table));
    EXPECT_EQ(run["groups"][0]["verified"], true);
    EXPECT_EQ(run["ok"], false);
    EXPECT_THAT(run["error"].get<std::string>(), HasSubstr(R"("large" has verify = true, but none)"));
  }
}

TEST_F(Report, IsPartialWithoutAHost) {
  gather();
  leave_the_simulation();
  result.hosts[1].reset();
  const Json run = report();
  EXPECT_EQ(run["partial"], true);
  EXPECT_EQ(run["flows"][0]["goodput_gbps"], nullptr);
  EXPECT_EQ(run["flows"][0]["verified"], nullptr);
  EXPECT_NEAR(number(run["goodput_gbps"]), 8, 0.05);
  EXPECT_THAT(text(), testing::AllOf(HasSubstr("h1 gave no result"), HasSubstr("PARTIAL")));
}

TEST_F(Report, PointsOutAHostThatWasAlwaysBusy) {
  gather();
  for (std::size_t index = 0; index < 4; ++index) host(index).busy = index == 2 ? 1950us : 500us;
  EXPECT_THAT(remark_kinds(report()), testing::IsEmpty());  // virtual time has no slow hosts
  leave_the_simulation();
  EXPECT_THAT(remark_kinds(report()), ElementsAre("host_limited"));
  EXPECT_THAT(text(), HasSubstr("Note: h2 had work"));
}

TEST_F(Report, IsTheSameAfterItsResultsHaveTravelled) {
  gather();
  const flows::Plan& plan = scenario.runs[0].plan;
  host(1).machine = "a machine";
  host(1).cpu_seconds = 0.25;
  const Json before = report();
  for (std::size_t index = 0; index < 4; ++index) host(index) = results::decode(results::encode(host(index)), plan);
  EXPECT_EQ(report(), before);
  const std::vector<std::uint8_t> bytes = results::encode(host(1));
  for (std::size_t size = 0; size < bytes.size(); size += 401)
    EXPECT_THROW(results::decode(Bytes(bytes).first(size), plan), std::runtime_error);
  const std::vector<std::uint8_t> nested_lists(1 << 20, 0x91);
  EXPECT_THROW(results::decode(nested_lists, plan), std::runtime_error);
  EXPECT_THROW(results::decode(bytes, flows::Plan{}), std::runtime_error);
}

}  // namespace
}  // namespace uroce::test

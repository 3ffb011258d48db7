#include <set>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

std::string complaint_about(const std::string& text, const scenario::ReadOptions& options = {}) {
  try {
    scenario_from(text, options);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "it was accepted";
}

/// Its own keys start on line 4.
std::string on_four_hosts(std::string_view keys, std::string_view table = "flow") {
  return fmt::format("duration = '1ms'\nfabric.hosts = 4\n[[{}]]\n{}\n", table, keys);
}

std::string pairs_of(std::string_view keys) {
  const flows::Plan plan = scenario_from(on_four_hosts(keys)).runs[0].plan;
  std::string pairs;
  for (const flows::Flow& flow : plan.flows) pairs += fmt::format("{}{} ", flow.source, flow.destination);
  return pairs;
}

TEST(Patterns, SayWhoSendsToWhom) {
  EXPECT_EQ(pairs_of(""), "02 13 ");
  EXPECT_EQ(pairs_of("from = 'h0..h1'\nto = 'last..h2'"), "03 12 ");
  EXPECT_EQ(pairs_of("to = 'h2'"), "02 12 32 ");
  EXPECT_EQ(pairs_of("pattern = 'incast'\nhosts = 'h1..h3'"), "21 31 ");
  EXPECT_EQ(pairs_of("from = 'first'\ncopies = 2"), "01 01 02 02 03 03 ");
  EXPECT_EQ(pairs_of("pattern = 'all-to-all'\nhosts = ['h0', 'h2..h3']"), "02 03 23 20 30 32 ");
}

TEST(Patterns, APermutationFollowsTheSeedAndLeavesNobodyInPlace) {
  std::set<std::vector<std::uint32_t>> seen;
  for (int seed = 0; seed < 60; ++seed) {
    const flows::Plan plan =
        scenario_from(fmt::format("seed = {}\n", seed) + on_four_hosts("pattern = 'permutation'")).runs[0].plan;
    std::vector<std::uint32_t> destinations;
    for (const flows::Flow& flow : plan.flows) {
      EXPECT_NE(flow.source, flow.destination);
      destinations.push_back(flow.destination);
    }
    EXPECT_THAT(destinations, testing::UnorderedElementsAre(0, 1, 2, 3));
    seen.insert(destinations);
  }
  EXPECT_EQ(seen.size(), 9);  // all that four hosts have
}

TEST(ScenarioFile, SwitchesAndHostsTakeTheSameSpellings) {
  const scenario::Run run = scenario_from(R"(
    fabric = {hosts = 2, pfc = "3,4,xoff=1MiB,watchdog=none", loss = "1/256"}
    endpoint = {pfc = "3,4,xoff=1MiB,watchdog=none", congestion = "gain=1/256"}
    flow = [{count = 1}])")
                                .runs[0];
  EXPECT_EQ(run.topology.switches.pfc.priorities, run.engines[0].pfc.priorities);
  EXPECT_EQ(run.topology.switches.pfc.xoff, 1 << 20);
  EXPECT_EQ(run.topology.switches.pfc.watchdog.detection, Duration{});
  EXPECT_EQ(run.topology.loss, run.engines[0].congestion.dcqcn.gain);
}

TEST(ScenarioFile, EachWordForOffTurnsOffEachSetting) {
  for (const char* off : {"false", "'off'", "'none'", "'No'"}) {
    const scenario::Run run = scenario_from(fmt::format(R"(
      fabric = {{hosts = 2, ecn = {0}, pfc = {0}, ets = {0}}}
      endpoint = {{congestion = {0}, pfc = {0}, ets = {0}}}
      flow = [{{count = 1, ecn = {0}}}])",
                                                        off))
                                  .runs[0];
    EXPECT_EQ(run.topology.switches.ecn.priorities | run.topology.switches.pfc.priorities, 0) << off;
    EXPECT_FALSE(run.engines[0].congestion.enabled()) << off;
  }
}

TEST(ScenarioFile, ErrorsNameTheLineAndTheKey) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {on_four_hosts("szie = 4"), R"(test.toml:4: unknown key "szie" in [[flow]]; did you mean "size"?)"},
      {on_four_hosts("to = 'h9'"), R"(test.toml:4: "to" in [[flow]]: there is no host "h9")"},
      {on_four_hosts("from = 'h1'\nto = 'h1'"), R"(test.toml:5: "to" in [[flow]]: the host would send to itself)"},
      {on_four_hosts("rate = 10"), R"(test.toml:4: "rate" in [[flow]]: "10" is not a rate with a unit)"},
      {on_four_hosts("size = '2G'"), R"(test.toml:4: "size" in [[flow]]: the size)"},
      {on_four_hosts("size = '8k..4k'"), "put the smaller size first"},
      {on_four_hosts("size = 0\nrate = '1Gbps'"), R"(test.toml:5: "rate" in [[flow]]: it counts payload)"},
      {on_four_hosts("burst = 4"), R"(test.toml:4: "burst" in [[flow]]: it shapes an offered rate)"},
      {on_four_hosts("start = '1ms'"), R"(test.toml:4: "start" in [[flow]]: the run has ended)"},
      {on_four_hosts("priority = 3"), R"(set "vlan" in [endpoint])"},
      {on_four_hosts("ecn = 'off'\ncongestion = 'dcqcn'"), "congestion control needs ECN"},
      {on_four_hosts("size_file = 'absent.csv'"), R"(test.toml:4: "size_file" in [[flow]]: cannot read absent.csv)"},
      {on_four_hosts("copies = 1000000"), R"(test.toml:4: "copies" in [[flow]]: with these 2000000 flows)"},
      {on_four_hosts("copies = 40\nqps = 4096"), "h0 would have 163840 QPs, and the limit is 131072"},
      {on_four_hosts("name = 'a'\n[[flow]]\nname = 'a'"), R"(test.toml:6: "name" in [[flow]]: another table)"},
      {on_four_hosts("operation = 'send'", "storage"), "storage only reads and writes"},
      {on_four_hosts("operation = 'all-reduce'\nhosts = 'h0..h2'\nalgorithm = 'halving-doubling'", "collective"),
       R"(test.toml:6: "algorithm" in [[collective]]: it needs a power of two)"},
      {"[[flow]]", R"(test.toml:1: "count" in [[flow]]: nothing ends this)"},
      {"duration = '1ms'", "there is no traffic"},
      {"[fabric]\nhosts = 2\n[fabric.ecn]\nkmni = 1", R"(test.toml:4: unknown key "kmni" in [fabric.ecn])"},
      {"[fabric]\nhosts = 2\n[fabric.link]\nname = 'h0-s0'", "write each as [[fabric.link]]"},
      {"[ecn]\nkmin = 1", R"(test.toml:1: unknown key "ecn" in the scenario; write [fabric.ecn])"},
      {on_four_hosts("size_unit = 1460"), R"(test.toml:4: "size_unit" in [[flow]]: it is the unit of a "size_file")"},
      {on_four_hosts("[[threshold]]\nmetric = 'latency_us.p98'\nmax = 1"),
       R"(test.toml:5: "metric" in [[threshold]]: a whole run has no figure "latency_us.p98"; did you mean)"},
      {on_four_hosts("[[threshold]]\nmetric = 'iops'\nflow = 'flow1'\nmin = 1"), R"("flow1" has no figure "iops")"},
      {on_four_hosts("[[threshold]]\nmetric = 'cnps'\nvariant = 'x'\nmin = 1"),
       R"(test.toml:6: "variant" in [[threshold]])"},
      {on_four_hosts("[sweep]\nflow.qps = [1,\n 0]"), R"(test.toml:6: "qps" in [[flow]])"},
      {on_four_hosts("[[variant]]\nname = 'a'\nfabric.rtae = 1"), R"(test.toml:6: unknown key "rtae" in [fabric])"},
      {on_four_hosts("[sweep]\nseed = [1,2,3,4,5,6,7]\nflow.qps = [1,2,3,4,5,6,7]\nflow.size = [1,2,3,4,5,6,7]"),
       "test.toml:7: this makes more than 256 runs"},
  };
  for (const auto& [text, words] : cases) EXPECT_THAT(complaint_about(text), HasSubstr(words));
  EXPECT_THAT(complaint_about(on_four_hosts(""), {.settings = {"flow.qps=many"}}),
              HasSubstr(R"(--set flow.qps=many: "qps" in [[flow]])"));
  EXPECT_THAT(complaint_about(on_four_hosts(""), {.settings = {"duration.x=1"}}), HasSubstr("set all of it"));
  EXPECT_THAT(complaint_about(on_four_hosts(""), {.variants = {"a"}}), HasSubstr("no such variant"));
}

constexpr const char* varied_file = R"(duration = '1ms'
  flow = [{name = 'a', size = 1}, {name = 'b', size = 2}]
  variant = [{name = 'plain'}, {name = 'odd', flow.b.size = 3, endpoint.congestion = {gain = 0.5}}]
  threshold = [{metric = 'cnps', variant = 'odd', relative_to = 'plain', max = 1}]
  [sweep]
  flow.qps = [4, 5])";

TEST(Variants, MultiplyWithSweeps) {
  const scenario::Scenario scenario = scenario_from(varied_file);
  std::vector<std::string> runs;
  for (const scenario::Run& run : scenario.runs) {
    const flows::Load& b = run.plan.groups[1].load;
    runs.push_back(
        fmt::format("{}: {} {} {}", run.name, run.plan.groups[0].load.sizes.largest(), b.sizes.largest(), b.qps));
  }
  EXPECT_THAT(runs, ElementsAre("plain, flow.qps=4: 1 2 4", "plain, flow.qps=5: 1 2 5", "odd, flow.qps=4: 1 3 4",
                                "odd, flow.qps=5: 1 3 5"));
  EXPECT_EQ(scenario.runs[2].engines[1].congestion.dcqcn.gain, 0.5);
  ASSERT_EQ(scenario.thresholds.size(), 2);
  EXPECT_EQ(scenario.thresholds[1].run, 3);
  EXPECT_EQ(scenario.thresholds[1].relative_to, 1);
}

TEST(Variants, GiveWayToTheCommandLine) {
  const scenario::Scenario scenario = scenario_from(
      varied_file, {.settings = {"flow.qps=7", "flow.size=1k"}, .sweeps = {"seed=8,9"}, .variants = {"odd"}});
  ASSERT_EQ(scenario.runs.size(), 2);
  EXPECT_EQ(scenario.runs[1].name, "odd, flow.qps=7, seed=9");
  EXPECT_EQ(scenario.runs[1].plan.groups[1].load.sizes.largest(), 1024);
  EXPECT_THAT(scenario.unchecked, ElementsAre("test.toml:4"));
}

TEST(ScenarioFile, NamesItsOwnHostsWithoutAFabric) {
  const Json run = good_report_of(R"(host = [{name = 'left', qp_window = '8k'}, {name = 'right'}]
    flow = [{from = 'left', to = 'right', count = 4}])");
  EXPECT_EQ(run["flows"][0]["destination"], "right");
  EXPECT_LT(run["goodput_gbps"], 15);  // 8 KiB in a round trip of 5 µs
}

}  // namespace
}  // namespace uroce::test

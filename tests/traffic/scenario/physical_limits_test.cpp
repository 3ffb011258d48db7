#include <numeric>
#include <random>

#include "scenario_rig.hpp"

// Whatever the traffic, no figure of a report may say what the network could not have done.
namespace uroce::test {
namespace {

/// Figures have six digits.
constexpr double rounding = 1 + 1e-5;

/// Senders on one leaf, and h0 on the other. Writes all cross h0's link and the uplink one way, and reads the other.
struct RandomIncast {
  explicit RandomIncast(std::uint32_t seed) : random(seed) {
    const double host_gbps = pick({10, 25, 100});
    const double uplink_gbps = pick({10, 100});
    gbps = std::min(host_gbps, uplink_gbps);
    const int duration_us = pick({40, 120, 250}) * static_cast<int>(100 / gbps);
    text = fmt::format("seed = {}\nduration = '{}us'\nwarmup = '{}us'\n", seed, duration_us,
                       pick({0, duration_us * 7 / 11}));
    text += fmt::format(
        "fabric = {{topology = 'leaf-spine', hosts = 4, spines = 1, rate = '{}Gbps', uplink_rate = '{}Gbps', pfc = "
        "[3], loss = '{}'}}\n",
        host_gbps, uplink_gbps, pick({"0", "0", "1%"}));
    if (pick({false, false, true}))
      text += fmt::format("stall = [{{host = 'h0', start = '10us', duration = '{}us'}}]\n", duration_us / 2);
    const std::string table = pick({"flow", "flow", "storage"});
    const std::string operation = pick({"write", "read"});
    for (const char* from : {"h2", "h2..h3"})
      text += fmt::format(
          "[[{}]]\nfrom = '{}'\nto = 'h0'\noperation = '{}'\nsize = '{}'\nqps = {}\ndepth = 4\nrecovery = '{}'\nstart "
          "= '{}us'\n{}\n",
          table, from, operation, pick({"4k", "64k", "1..300k", "256k", "2M"}), pick({1, 3}),
          pick({"go-back-n", "selective"}), pick({0, 0, duration_us / 3}), pick({"", "count = 2", "rate = '8Gbps'"}));
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }

  std::mt19937 random;
  std::string text;
  double gbps = 0;
};

/// Real hosts have clocks of their own, and so count payload in another way. This runs theirs in virtual time.
Json summary_of(const std::string& text, bool has_one_clock) {
  scenario::Run run = scenario_from(text).runs[0];
  run.plan.has_one_clock = has_one_clock;
  return results::summarise(run, runners::SimulatedRun(run).run());
}

double bytes_under(const Json& rates, const Json& run) {
  const double interval = run["series"]["interval_us"];
  double bytes = 0;
  double left = run["elapsed_us"];
  for (const double gbps : rates) {
    bytes += gbps * 1e3 / 8 * std::min(interval, left);
    left -= interval;
  }
  return bytes;
}

void expect_possible_times(const Json& times, const Json& run) {
  if (times["min"].is_null()) return;
  // There and back, over four links of 1 µs.
  std::vector<double> rising{8};
  for (const char* key : {"min", "p50", "p90", "p99", "p999", "max"}) rising.push_back(times[key]);
  rising.push_back(run["elapsed_us"]);
  EXPECT_TRUE(std::ranges::is_sorted(rising)) << times;
}

void expect_possible(const Json& subject, const Json& run, double gbps) {
  const std::vector<double> rates = subject["series"]["goodput_gbps"];
  EXPECT_THAT(rates, testing::Each(testing::AllOf(testing::Ge(0), testing::Le(gbps * rounding))));
  EXPECT_GE(bytes_under(rates, run) * rounding, number(subject["bytes"]));
  EXPECT_EQ(subject["latency_us"]["p50"].is_null(), subject["messages"] == 0);
  expect_possible_times(subject["latency_us"], run);
  expect_possible_times(subject["completion_time_us"], run);
  if (subject["goodput_gbps"].is_null()) return;
  EXPECT_LE(number(subject["goodput_gbps"]), gbps * rounding);
  const double mean_size = number(subject["bytes"]) / std::max(number(subject["messages"]), 1.0);
  if (subject.contains("source")) {
    EXPECT_LE(number(subject["messages_per_second"]) * mean_size * 8 / 1e9, gbps * rounding);
  }
}

void expect_possible_network(const Json& run) {
  EXPECT_LE(bytes_under(run["series"]["goodput_gbps"], run),
            number(run["hosts"][0]["counters"]["rx_bytes"]) + number(run["hosts"][0]["counters"]["tx_bytes"]));
  for (const char* key : {"cnps", "pause_frames", "dropped_packets"}) {
    const std::vector<std::uint64_t> counts = run["series"][key];
    EXPECT_EQ(std::reduce(counts.begin(), counts.end()), run[key]) << key;
  }
  EXPECT_LE(run["peak_queue_bytes"], 32 << 20);
  for (const Json& link : run["links"]) EXPECT_LE(link["paused_us"], run["elapsed_us"]);
  for (const Json& flow : run["flows"])
    for (const Json& allowed : flow["series"]["allowed_gbps"]) EXPECT_LE(allowed, run["links"][0]["rate_gbps"]);
}

TEST(PhysicalLimits, HoldForEveryFigureOfRandomScenarios) {
  for (std::uint32_t seed = 1; seed <= 24; ++seed) {
    const RandomIncast incast(seed);
    SCOPED_TRACE(incast.text);
    const Json run = summary_of(incast.text, seed % 3 != 0);
    expect_possible(run, run, incast.gbps);
    for (const char* part : {"groups", "flows"})
      for (const Json& subject : run[part]) expect_possible(subject, run, incast.gbps);
    expect_possible_network(run);
  }
}

TEST(PhysicalLimits, HoldForCollectivesInEveryModeOfTheFabric) {
  for (std::uint32_t seed = 1; seed <= 12; ++seed) {
    RandomIncast dice(seed);
    const std::string text = fmt::format(
        "duration = '200us'\nwarmup = '{}us'\nfabric = {{hosts = 4, mode = '{}', pfc = [3]}}\n"
        "collective = [{{operation = '{}', size = '{}'}}]",
        dice.pick({0, 130}), dice.pick({"ethernet", "credit", "scheduled"}),
        dice.pick({"all-reduce", "all-gather", "reduce-scatter", "broadcast"}), dice.pick({"16k", "256k", "1M"}));
    SCOPED_TRACE(text);
    const Json run = summary_of(text, seed % 2 == 0);
    EXPECT_LE(run["groups"][0]["bus_gbytes_per_second"], 100.0 / 8);
    for (const Json& flow : run["flows"]) {
      EXPECT_LE(flow["goodput_gbps"], 100 * rounding);
      EXPECT_THAT(flow["series"]["goodput_gbps"].get<std::vector<double>>(),
                  testing::Each(testing::Le(100 * rounding)));
      EXPECT_LE(flow["latency_us"]["max"], run["elapsed_us"]);
    }
  }
}

TEST(PhysicalLimits, LargeMessagesShowTheRateAtWhichTheyCrossTheLink) {
  for (const bool has_one_clock : {true, false})
    for (const char* operation : {"write", "read"}) {
      const Json run = summary_of(
          fmt::format("fabric = {{hosts = 2, rate = '400Gbps'}}\nflow = [{{size = '2M', count = 3, operation = '{}'}}]",
                      operation),
          has_one_clock);
      const std::vector<double> rates = run["series"]["goodput_gbps"];
      EXPECT_NEAR(bytes_under(rates, run), 6 << 20, 100);
      EXPECT_THAT(std::vector(rates.begin() + 10, rates.end() - 10),
                  testing::Each(testing::AllOf(testing::Ge(340), testing::Le(400))));
    }
}

TEST(PhysicalLimits, AMessageThatBeganInTheWarmUpCountsInPart) {
  const Json run = good_report_of("duration = '400us'\nwarmup = '300us'\nflow = [{size = '4M'}]");
  EXPECT_EQ(run["messages"], 1);
  EXPECT_NEAR(number(run["goodput_gbps"]), 98, 0.5);
  EXPECT_NEAR(number(run["messages_per_second"]), 98e9 / 8 / (4 << 20), 15);
}

TEST(PhysicalLimits, StorageCommandsAreNoPayload) {
  const Json run = good_report_of("storage = [{to = 'h1', operation = ['read', 'write'], size = 512, count = 200}]");
  EXPECT_NEAR(bytes_under(run["series"]["goodput_gbps"], run), 200 * 512, 1);
}

}  // namespace
}  // namespace uroce::test

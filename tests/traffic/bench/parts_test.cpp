#include <gtest/gtest.h>

#include <set>

#include <uroce/bench_runner/shares.hpp>
#include <uroce/flows/histogram.hpp>
#include <uroce/flows/pattern.hpp>
#include <uroce/ports/port.hpp>

namespace uroce::bench {
namespace {

using flows::Histogram;
using flows::Pattern;

TEST(Histogram, GivesTheNearestRank) {
  Histogram histogram;
  EXPECT_EQ(histogram.quantile(0.5).count(), 0);
  for (int value = 100; value >= 1; --value) histogram.add(Duration(value));
  for (const auto& [share, value] : {std::pair{0.0, 1}, {0.5, 50}, {0.505, 51}, {0.99, 99}, {0.999, 100}, {1.0, 100}})
    EXPECT_EQ(histogram.quantile(share).count(), value);
}

TEST(Histogram, ShowsTwoSlowInAThousandOnlyAtTheTop) {
  Histogram histogram;
  for (int i = 0; i < 1000; ++i) histogram.add(std::chrono::microseconds(i < 2 ? 5000 : 2));
  EXPECT_NEAR(histogram.quantile(0.99).count(), 2e3, 8);
  EXPECT_NEAR(histogram.quantile(0.999).count(), 5e6, 2e4);
}

TEST(Histogram, KeepsEveryMagnitudeWithinItsPrecision) {
  for (int bit = 1; bit < 63; ++bit)
    for (const std::int64_t value : {(1L << bit) - 1, 1L << bit, (1L << bit) + ((1L << bit) - 1)}) {
      Histogram histogram;
      histogram.add(Duration(value));
      EXPECT_NEAR(histogram.quantile(0.5).count(), value, 0.004 * static_cast<double>(value));
    }
}

TEST(Histogram, TakesANegativeDurationAsZero) {
  Histogram histogram;
  histogram.add(Duration(-5));
  EXPECT_EQ(histogram.quantile(1).count(), 0);
}

TEST(BenchResult, IsVerifiedOnlyIfEachDirectionDeliveredSomething) {
  BenchResult result{.plan = {.flow = {.load = {.verify = true, .transport = QpType::uc, .both_ways = true}}},
                     .client = {.completed = 9, .received = 1, .counts_arrivals = true},
                     .server = Tally{.completed = 9, .received = 1, .counts_arrivals = true}};
  EXPECT_TRUE(result.verified());
  result.client.received = 0;
  EXPECT_FALSE(result.verified());
  EXPECT_TRUE(result.failure().starts_with("one direction was not verified"));
}

TEST(BenchShares, CountAPauseOnceThoughEachLcoreSeesIt) {
  Counters counters;
  counters.rx_pause_frames = counters.rx_pause_ns = counters.tx_pause_frames = 5;
  ports::CounterSum lcores;
  lcores.add(0, counters);
  lcores.add(0, counters);
  const Counters sum = lcores.total().value_or(Counters{});
  EXPECT_EQ(sum.rx_pause_frames, 5);
  EXPECT_EQ(sum.rx_pause_ns, 5);
  EXPECT_EQ(sum.tx_pause_frames, 10);
  lcores.add(1, counters);
  EXPECT_EQ(lcores.total().value_or(Counters{}).rx_pause_frames, 10);  // another port has pauses of its own
}

TEST(BenchShares, KeepNoMoreInFlightThanOneLcoreWouldUnlessToldTo) {
  BenchPlan plan{.flow = {.load = {.depth = 128, .verify = true}}};
  EXPECT_EQ(divide_plan(plan, 16).back().load().depth, 128);
  plan.has_usual_depth = true;
  EXPECT_EQ(divide_plan(plan, 16).back().load().depth, 16);
}

TEST(Pattern, FindsAnyOneWrongByte) {
  const Pattern pattern(1, 2, 3);
  std::vector<std::uint8_t> bytes(29);
  pattern.fill(bytes);
  EXPECT_EQ(pattern.mismatch(bytes), std::nullopt);
  for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
    bytes[offset] ^= 0x80;
    EXPECT_EQ(pattern.mismatch(bytes), offset);
    bytes[offset] ^= 0x80;
  }
}

TEST(Pattern, RepeatsNoWordAcrossQpsMessagesAndOffsets) {
  std::set<std::uint64_t> words;
  std::array<std::uint8_t, 64> bytes{};
  for (std::uint32_t qp = 0; qp < 16; ++qp)
    for (std::uint64_t message = 0; message < 16; ++message) {
      Pattern(7, qp, message).fill(bytes);
      for (std::size_t at = 0; at < bytes.size(); at += 8) words.insert(load<std::uint64_t>(&bytes[at]));
    }
  EXPECT_EQ(words.size(), 16 * 16 * 8);
}

}  // namespace
}  // namespace uroce::bench

#include <gmock/gmock.h>

#include <uroce/ibverbs/device_counters.hpp>

namespace uroce::test {
namespace {

TEST(DeviceCounters, AddUpTheMlx5PausesOfAllPriorities) {
  const provider::Counts counts = ibverbs::pause_counts_in({{"rx_prio3_pause", 5},
                                                            {"rx_prio4_pause", 2},
                                                            {"tx_prio3_pause", 0},
                                                            {"rx_prio3_pause_duration", 9},
                                                            {"rx_prio3_packets", 1000}});
  EXPECT_EQ(counts, (provider::Counts{{"rx_pause_frames", 7}, {"tx_pause_frames", 0}, {"rx_pause_ns", 9000}}));
}

TEST(DeviceCounters, LeaveOutWhatADeviceDoesNotTell) {
  EXPECT_THAT(ibverbs::pause_counts_in({{"rx_packets", 1}}), testing::IsEmpty());
  EXPECT_THAT(ibverbs::DeviceCounters("/nonexistent").read(), testing::IsEmpty());
}

}  // namespace
}  // namespace uroce::test

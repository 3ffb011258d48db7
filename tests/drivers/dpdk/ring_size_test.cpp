#include <gtest/gtest.h>

#include <uroce/dpdk/ring_size.hpp>

namespace uroce::dpdk {
namespace {

std::uint16_t ring_for(double gigabits, std::uint32_t mtu = 4200, std::size_t queues = 1,
                       std::uint64_t mebibytes = 1024) {
  return receive_ring_size({gigabits * 1e9, mtu, queues, 4352, mebibytes << 20});
}

TEST(RingSize, GrowsWithTheLineRate) {
  EXPECT_EQ(ring_for(0), 1024);
  EXPECT_EQ(ring_for(25), 1024);
  EXPECT_EQ(ring_for(100), 2048);
  EXPECT_EQ(ring_for(400), 8192);
  EXPECT_EQ(ring_for(800), 16384);
}

TEST(RingSize, CountsFramesOfTheLargestPathMtu) {
  EXPECT_EQ(ring_for(100, 1500), 8192);
  EXPECT_EQ(ring_for(100, 9000), 2048);
  EXPECT_EQ(ring_for(400, 68), 16384);
}

TEST(RingSize, LeavesMostHugepagesToOthers) {
  EXPECT_EQ(ring_for(400, 4200, 8), 4096);
  EXPECT_EQ(ring_for(400, 4200, 8, 4096), 8192);
  EXPECT_EQ(ring_for(400, 4200, 1, 0), 1024);
}

}  // namespace
}  // namespace uroce::dpdk

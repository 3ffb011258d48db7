#include <random>

#include <uroce/wire/neighbour_message.hpp>

#include "testbed.hpp"

namespace uroce::fabric {
namespace {

TEST(Switch, StoresAndForwardsAfterItsLatency) {
  Testbed bed("hosts = 2");
  bed.send({}, 2);
  bed.run_for(1ms);
  ASSERT_EQ(bed.count_at(1), 2U);
  EXPECT_EQ(bed.arrivals[1][0].at, 2 * (100ns + 1us) + 350ns);
  EXPECT_EQ(bed.arrivals[1][1].at, bed.arrivals[1][0].at + 100ns);
  EXPECT_EQ(bed.arrivals[1][0].frame, Testbed::frame_of({}));
}

TEST(Switch, KeepsFractionsOfANanosecond) {
  Testbed bed("hosts = 2\nrate = '1.3Tbps'\ndelay = 0\nlatency = 0");
  bed.send({.size = 60}, 12999);
  bed.run_for(1ms);
  EXPECT_NEAR(bed.arrivals[1].back().at.count(), 13000 * 84 * 8 / 1300.0, 1);
}

TEST(Switch, DropsTheTailOfAQueueThatHasHalfTheBuffer) {
  Testbed bed("hosts = 3\nbuffer = '100KiB'");
  bed.send({.from = 0, .to = 2}, 200);
  bed.send({.from = 1, .to = 2}, 200);
  bed.run_for(1ms);
  EXPECT_NEAR(bed.totals().peak_queued_bytes, 50 << 10, 1226);
  EXPECT_EQ(bed.count_at(2) + bed.totals().dropped(DropCause::buffer_full), 400U);
  EXPECT_EQ(bed.totals().queued_bytes, 0U);
}

TEST(Switch, MarksNoneBelowKminAllAboveKmaxAndInProportionBetween) {
  // The thresholds are 100 and 1100 frames, and all arrive at once.
  Testbed bed(R"(hosts = 2
                 ecn = {kmin = 122600, kmax = 1348600, pmax = 0.5}
                 link = [{name = "h0-s0", rate = "100Tbps"}])");
  bed.send({}, 1300);
  bed.run_for(1ms);
  ASSERT_EQ(bed.count_at(1), 1300U);
  const auto marked_with_behind = [&](int least, int most) {
    return std::count_if(bed.arrivals[1].rbegin() + least, bed.arrivals[1].rbegin() + most,
                         [](const Testbed::Arrival& arrival) { return (arrival.frame[15] & 3) == 3; });
  };
  EXPECT_EQ(marked_with_behind(0, 101), 0);
  EXPECT_NEAR(marked_with_behind(101, 601), 62, 25);
  EXPECT_NEAR(marked_with_behind(601, 1101), 187, 35);
  EXPECT_EQ(marked_with_behind(1101, 1290), 189);
  EXPECT_EQ(bed.totals().ecn_marks, static_cast<std::uint64_t>(marked_with_behind(0, 1300)));
}

TEST(Switch, AMarkChangesOnlyTheEcnBitsAndTheChecksum) {
  for (const bool ipv6 : {false, true})
    for (std::uint8_t ecn = 0; ecn < 4; ++ecn)
      for (NodeId from = 0; from < 200; ++from) {
        std::vector<std::uint8_t> frame = Testbed::frame_of({.from = from, .priority = 3, .ecn = ecn, .ipv6 = ipv6});
        EXPECT_EQ(mark_congested(frame), ecn == 1 || ecn == 2);
        const std::uint8_t after = ecn == 0 ? 0 : 3;
        ASSERT_EQ(frame, Testbed::frame_of({.from = from, .priority = 3, .ecn = after, .ipv6 = ipv6}));
      }
}

TEST(Switch, ServesStrictPrioritiesFirstAndSharesTheRestByWeight) {
  Testbed bed("hosts = 4\nets = '3:70,4:30'");
  bed.send({.from = 0, .to = 3, .priority = 3}, 1000);
  bed.send({.from = 1, .to = 3, .priority = 4}, 1000);
  bed.send({.from = 2, .to = 3, .priority = 1}, 100);
  bed.run_for(2450ns + 1100 * 100ns);
  EXPECT_NEAR(std::ranges::count(bed.arrivals[3], 0U, &Testbed::Arrival::sender), 700, 3);
  EXPECT_EQ(std::ranges::count(std::span(bed.arrivals[3]).first(102), 2U, &Testbed::Arrival::sender), 100);
}

TEST(Switch, FloodsOnceToEveryOtherHostDespiteLoops) {
  for (const std::string mode : {"ethernet", "credit", "scheduled"}) {
    Testbed bed("topology = 'fat-tree'\nhosts = 16\nmode = '" + mode + "'");
    bed.send({.from = 5, .to = 99});
    bed.run_for(1ms);
    for (NodeId host = 0; host < 16; ++host) EXPECT_EQ(bed.count_at(host), host == 5 ? 0U : 1U) << mode;
  }
}

TEST(Switch, AsksOnlyTheOwnerOfAKnownAddress) {
  Testbed bed("hosts = 8");
  bed.network.send(0, wire::make_neighbour_question(
                          {false, Testbed::address_of(0), Testbed::mac_of(0), Testbed::address_of(6)}, {}));
  bed.run_for(1ms);
  EXPECT_EQ(bed.count_at(6), 1U);
  EXPECT_EQ(bed.totals().packets, 1U);
}

TEST(Switch, LearnsWhereAnAddressIs) {
  Testbed bed("hosts = 3");
  bed.send({.from = 0, .to = 0});
  bed.network.send(2, Testbed::frame_of({.from = 77, .to = 0}));
  bed.send({.from = 0, .to = 77});
  bed.run_for(1ms);
  EXPECT_EQ(bed.count_at(0), 1U);
  EXPECT_EQ(bed.count_at(1), 0U);
  EXPECT_EQ(bed.count_at(2), 1U);
}

TEST(Switch, CountsFramesThatAreTooShortOrTooLong) {
  Testbed bed("hosts = 2");
  for (const std::size_t size : {0UL, 13UL, max_frame_bytes + 1}) bed.network.send(0, std::vector<std::uint8_t>(size));
  EXPECT_EQ(bed.totals().dropped(DropCause::bad_size), 3U);
}

TEST(EventQueue, AlwaysGivesTheEarliestAndOfThoseTheLowest) {
  std::mt19937 random(1);
  EventQueue events(37);
  std::vector<Picoseconds> dues(37, not_due);
  for (int round = 0; round < 5000; ++round) {
    const std::uint32_t slot = round % 2 == 0 ? random() % dues.size() : events.first().slot;
    events.set(slot, dues[slot] = random() % 4 == 0 ? not_due : Picoseconds(random() % 20));
    const auto earliest = std::ranges::min_element(dues);
    ASSERT_EQ(events.first().due, *earliest);
    ASSERT_EQ(events.first().slot, earliest - dues.begin());
  }
}

}  // namespace
}  // namespace uroce::fabric

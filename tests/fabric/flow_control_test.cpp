#include <fmt/format.h>

#include "testbed.hpp"

namespace uroce::fabric {
namespace {

void incast(Testbed& bed, std::size_t frames_each) {
  for (NodeId from = 1; from < bed.arrivals.size(); ++from)
    bed.send({.from = from, .to = 0, .priority = 3}, frames_each);
  bed.run_for(10ms);
}

/// Five switches, on which each host sends to the next but one.
std::unique_ptr<Testbed> busy_ring(std::string keys) {
  keys += "\nhosts = 5\nswitches = 5\n";
  for (int index = 0; index < 5; ++index)
    keys += fmt::format("[[fabric.link]]\nends = ['h{0}', 's{0}']\n[[fabric.link]]\nends = ['s{0}', 's{1}']\n", index,
                        (index + 1) % 5);
  auto bed = std::make_unique<Testbed>(keys);
  for (NodeId from = 0; from < 5; ++from) bed->send({.from = from, .to = (from + 2) % 5}, 1000);
  return bed;
}

TEST(Pfc, LosesNothingAndKeepsTheBottleneckBusy) {
  Testbed bed("hosts = 5\npfc = {priorities = 3, xoff = '64KiB'}");
  incast(bed, 500);
  ASSERT_EQ(bed.count_at(0), 2000U);
  EXPECT_EQ(bed.arrivals[0].back().at, 2450ns + 2000 * 100ns);

  wire::Ethernet ethernet;
  wire::parse_ethernet(bed.arrivals[1].at(0).frame, ethernet);
  EXPECT_THAT(wire::parse_pause(ethernet), Optional(Field(&wire::Pause::priorities, 1 << 3)));
  EXPECT_GT(bed.sent_on("h1-s0").time_paused, 100us);
}

TEST(Pfc, TheDefaultHeadroomSufficesOnALongLinkAndLessDoesNot) {
  for (const std::string headroom : {"", ", headroom = '400KiB'"}) {
    Testbed bed(
        "hosts = 2\ndelay = '20us'\nlink = [{name = 'h0-s0', rate = '1Gbps'}]\n"
        "pfc = {priorities = 3, xoff = '16KiB'" +
        headroom + "}");
    incast(bed, 800);
    EXPECT_EQ(bed.totals().dropped(DropCause::headroom_full) > 0, !headroom.empty());
  }
}

TEST(Pfc, PausesWhenTheSharedBufferRunsOutBeforeXoff) {
  Testbed bed("hosts = 5\npfc = 3\nbuffer = '32KiB'");
  incast(bed, 300);
  EXPECT_EQ(bed.count_at(0), 1200U);
}

TEST(Pfc, APauseHoldsOnePriorityForItsQuanta) {
  Testbed bed("hosts = 2\npfc = [3, 4]");
  bed.pause(1, 3, 10000);
  bed.send({.priority = 3});
  bed.send({.priority = 4});
  bed.run_for(50us);
  EXPECT_EQ(bed.count_at(1), 1U);
  bed.run_for(5us);
  EXPECT_EQ(bed.count_at(1), 2U);
  EXPECT_EQ(bed.totals().time_paused, 51200ns);
}

TEST(Pfc, ALossyPriorityIgnoresPauses) {
  Testbed bed("hosts = 2\npfc = 3");
  bed.pause(1, 0, 10000);
  bed.send({});
  bed.run_for(5us);
  EXPECT_EQ(bed.count_at(1), 1U);
}

TEST(Pfc, TheWatchdogDropsForAStuckHostUntilItsRecoveryEnds) {
  Testbed bed("hosts = 2\npfc = {priorities = 0, watchdog = '100us', watchdog_recovery = '100us'}");
  bed.pause(1, 0, wire::longest_pause);
  for (const Duration wait : {150us, 100us, 10us}) {
    bed.send({}, 10);
    bed.run_for(wait);
  }
  EXPECT_EQ(bed.totals().watchdog_events, 1U);
  EXPECT_EQ(bed.totals().dropped(DropCause::watchdog), 20U);
  EXPECT_EQ(bed.count_at(1), 10U);
}

TEST(Pfc, ARingDeadlocksForGoodWithoutTheWatchdog) {
  const auto bed = busy_ring("pfc = {priorities = 0, xoff = '32KiB', watchdog = 'off'}");
  bed->run_for(1ms);
  const std::uint64_t forwarded = bed->totals().packets;
  bed->run_for(10ms);
  EXPECT_EQ(bed->totals().packets, forwarded);
  EXPECT_GT(bed->totals().queued_bytes, 0U);
  EXPECT_EQ(bed->totals().dropped(), 0U);
}

TEST(Pfc, TheWatchdogFreesARing) {
  const auto bed = busy_ring("pfc = {priorities = 0, xoff = '32KiB', watchdog = '200us', watchdog_recovery = '5us'}");
  bed->run_for(20ms);
  EXPECT_GT(bed->totals().watchdog_events, 0U);
  EXPECT_EQ(bed->totals().queued_bytes, 0U);
}

TEST(Credits, LoseNothingWithNoPauseAndBoundTheQueue) {
  Testbed bed("topology = 'leaf-spine'\nhosts = 6\nmode = 'credit'\ncredits = '64KiB'");
  incast(bed, 400);
  ASSERT_EQ(bed.count_at(0), 2000U);
  EXPECT_EQ(bed.arrivals[0].back().at, 2450ns + 2000 * 100ns);
  EXPECT_EQ(bed.totals().pause_frames, 0U);
  EXPECT_LE(bed.totals().peak_queued_bytes, 4U << 16);
}

TEST(Credits, ComeBackForLostFrames) {
  Testbed bed("hosts = 2\nmode = 'credit'\ncredits = '16KiB'\nlink = [{name = 'h1-s0', loss = 0.5}]");
  incast(bed, 1000);
  EXPECT_EQ(bed.count_at(0) + bed.totals().dropped(DropCause::random_loss), 1000U);
}

/// Hosts 0 and 1 overload host 4 across the one spine, and 2 sends to 5 at a rate that fits beside them.
Time bystander_finishes(const std::string& mode) {
  Testbed bed(
      "topology = 'leaf-spine'\nhosts = 8\nspines = 1\npfc = {priorities = 0, xoff = '32KiB'}\n"
      "link = [{name = 'h4-leaf1', rate = '10G'}, {name = 'h2-leaf0', rate = '50G'}]\nmode = '" +
      mode + "'");
  for (const auto& [from, to] : {std::pair(0U, 4U), {1, 4}, {2, 5}}) bed.send({.from = from, .to = to}, 1000);
  bed.run_for(10ms);
  EXPECT_EQ(bed.totals().dropped(), 0U);
  EXPECT_NEAR(to_seconds(bed.arrivals[4].back().at), 2e-3, 1e-5);
  return bed.arrivals[5].back().at;
}

TEST(Scheduled, SparesTheBystanderThatPausesAndCreditsHoldUp) {
  EXPECT_GT(bystander_finishes("ethernet"), 1ms);
  EXPECT_GT(bystander_finishes("credit"), 1ms);
  EXPECT_LT(bystander_finishes("scheduled"), 220us);
}

TEST(Scheduled, UsesUnequalPathsAndDeliversInOrderPastLosses) {
  Testbed bed(R"(topology = "leaf-spine"
                 hosts = 2
                 mode = "scheduled"
                 link = [{name = "leaf0-spine0", rate = "60G", delay = "5us", loss = 0.1},
                         {name = "leaf0-spine1", rate = "60G"}])");
  bed.send({}, 1000);
  bed.run_for(130us);
  EXPECT_GT(bed.totals().dropped(), 10U);
  EXPECT_EQ(bed.count_at(1) + bed.totals().dropped(), 1000U);
  EXPECT_TRUE(bed.in_order_at(1));
}

TEST(Scheduled, ServesNearAndFarSendersAlike) {
  Testbed bed("topology = 'leaf-spine'\nhosts = 6\nmode = 'scheduled'");
  incast(bed, 300);
  const auto middle = std::span(bed.arrivals[0]).subspan(500, 500);
  for (NodeId from = 1; from < 6; ++from) EXPECT_EQ(std::ranges::count(middle, from, &Testbed::Arrival::sender), 100);
}

}  // namespace
}  // namespace uroce::fabric

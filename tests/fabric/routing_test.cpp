#include "testbed.hpp"

namespace uroce::fabric {
namespace {

const std::string two_spines = "topology = 'leaf-spine'\nhosts = 2\n";
const std::string triangle = R"(hosts = 2
    switches = ["a", "b", "c"]
    link = [{ends = ["h0", "a"]}, {ends = ["h1", "b"]}, {ends = ["a", "b"]}, {ends = ["a", "c"]}, {ends = ["c", "b"]}]
    )";

TEST(Routing, EveryHostOfEveryShapeReachesEveryOther) {
  for (const std::string shape : {"star", "leaf-spine", "fat-tree", "dragonfly"}) {
    Testbed bed("hosts = 19\ntopology = '" + shape + "'");
    for (NodeId from = 0; from < 19; ++from)
      for (NodeId to = 0; to < 19; ++to) bed.send({.from = from, .to = to});
    bed.run_for(1ms);
    for (NodeId host = 0; host < 19; ++host) EXPECT_EQ(bed.count_at(host), 18U) << shape;
  }
}

TEST(Routing, EcmpKeepsAFlowOnOnePath) {
  Testbed bed(two_spines);
  bed.send({}, 100);
  bed.run_for(1ms);
  EXPECT_THAT(bed.sent_on("leaf0-spine0").packets, AnyOf(0U, 100U));
}

TEST(Routing, EcmpSpreadsFlowsOverEveryCore) {
  for (const bool ipv6 : {false, true}) {
    Testbed bed("topology = 'fat-tree'\nhosts = 16");
    for (std::uint16_t port = 0; port < 400; ++port) bed.send({.to = 15, .source_port = port, .ipv6 = ipv6});
    bed.run_for(1ms);
    for (const char* cable : {"agg0-core0", "agg0-core1", "agg1-core2", "agg1-core3"})
      EXPECT_NEAR(bed.sent_on(cable).packets, 100, 35) << cable;
  }
}

TEST(Routing, SprayingSplitsOneFlowEvenly) {
  Testbed bed(two_spines + "routing = 'spray'");
  bed.send({}, 100);
  bed.run_for(1ms);
  EXPECT_EQ(bed.sent_on("leaf0-spine0").packets, 50U);
}

TEST(Routing, AdaptiveRoutingFavoursTheFasterPath) {
  Testbed bed(two_spines + "routing = 'adaptive'\nuplink_rate = '80G'\nlink = [{name = 'spine0-leaf0', rate = '20G'}]");
  bed.send({}, 1000);
  bed.run_for(1ms);
  EXPECT_NEAR(bed.sent_on("leaf0-spine0").packets, 200, 5);
}

TEST(Routing, FollowsALinkThatFailsAndReturns) {
  Testbed bed(two_spines + "routing = 'spray'\nlink = [{name = 'leaf1-spine0', fail_at = '20us', return_at = '60us'}]");
  bed.send({}, 1000);
  bed.run_for(25us);
  const std::uint64_t before = bed.sent_on("leaf0-spine0").packets;
  bed.run_for(34us);
  EXPECT_EQ(bed.sent_on("leaf0-spine0").packets, before);
  bed.run_for(1ms);
  EXPECT_NEAR(bed.sent_on("leaf0-spine0").packets, 300, 2);
  EXPECT_NEAR(bed.totals().dropped(DropCause::link_down), 7, 1);  // those that were on it
  EXPECT_EQ(bed.count_at(1) + bed.totals().dropped(), 1000U);
}

TEST(Routing, DropsWhatHasNoWayLeft) {
  Testbed bed(two_spines + "spines = 1\nlink = [{name = 'leaf1-spine0', fail_at = 0}]");
  bed.send({}, 5);
  bed.run_for(1ms);
  EXPECT_EQ(bed.totals().dropped(DropCause::no_route), 5U);
}

TEST(Routing, AStaticRouteOverridesTheShortestPath) {
  Testbed bed(triangle + "route = [{at = 'a', to = 'h1', via = 'c'}]");
  bed.send({});
  bed.run_for(1ms);
  EXPECT_EQ(bed.sent_on("c-b").packets, 1U);
  EXPECT_EQ(bed.count_at(1), 1U);
}

TEST(Routing, ALoopOfStaticRoutesEnds) {
  Testbed bed(triangle + "route = [{at = 'a', to = 'h1', via = 'c'}, {at = 'c', to = 'h1', via = 'a'}]");
  bed.send({});
  bed.run_for(1s);
  EXPECT_EQ(bed.totals().dropped(DropCause::no_route), 1U);
}

TEST(Routing, TheFabricsLossCountsOncePerPathAndFollowsTheSeed) {
  const auto survivors = [](std::uint64_t seed) {
    Testbed bed(two_spines + "loss = '10%'", seed);
    bed.send({.size = 60}, 3000);
    bed.run_for(1ms);
    std::vector<std::uint32_t> serials;
    for (const Testbed::Arrival& arrival : bed.arrivals[1]) serials.push_back(arrival.serial());
    return serials;
  };
  const std::vector<std::uint32_t> first = survivors(1);
  EXPECT_NEAR(first.size(), 2700, 60);
  EXPECT_EQ(first, survivors(1));
  EXPECT_NE(first, survivors(2));
}

}  // namespace
}  // namespace uroce::fabric

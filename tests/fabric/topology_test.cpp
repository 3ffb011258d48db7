#include <uroce/fabric/sizing.hpp>

#include "testbed.hpp"

namespace uroce::fabric {
namespace {

TEST(Topology, AFatTreeHasTheLeastRadixAndOnlyThePodsThatItNeeds) {
  for (const auto& [hosts, switches] : {std::pair(4, 4U), {8, 12}, {16, 20}, {32, 33}, {64, 48}, {1024, 320}})
    EXPECT_EQ(topology_of("topology = 'fat-tree'\nhosts = " + std::to_string(hosts)).switch_count(), switches);
}

TEST(Topology, ADragonflyJoinsEachPairOfGroupsOnce) {
  EXPECT_EQ(topology_of("topology = 'dragonfly'\nhosts = 40\ngroups = 5\nrouters = 4").cables.size(), 40U + 5 * 6 + 10);
}

TEST(Topology, WindowsFollowTheBandwidthDelayProduct) {
  const Topology topology = topology_of("topology = 'fat-tree'\nhosts = 16\ndelay = '10us'\nwindow_round_trips = 3");
  const Duration round_trip = longest_round_trip(topology);
  EXPECT_NEAR(round_trip.count(), 2 * (6 * (10000 + 338) + 5 * 350), 40);
  EXPECT_NEAR(host_settings(topology, 100e9, round_trip).qp_window_bytes / (12.5 * round_trip.count()), 3, 0.05);
}

TEST(Topology, TooLittleHeadroomIsAWarningWithTheFigureNeeded) {
  const std::string keys =
      "hosts = 2\nlink = [{name = 'h1-s0', delay = '5us'}]\n[fabric.pfc]\npriorities = 3\nheadroom = ";
  const Topology topology = topology_of(keys + "'100KiB'");
  const std::string needed = std::to_string(headroom_needed(topology.cables[1], topology.switches));
  EXPECT_THAT(topology.warnings,
              ElementsAre(AllOf(StartsWith("topology:6: "), HasSubstr("h1-s0, which needs " + needed))));
  EXPECT_THAT(topology_of(keys + needed).warnings, IsEmpty());
}

TEST(Topology, MistakesAreRefusedWithTheirLine) {
  struct Mistake {
    std::string keys;
    int line;
    std::string words;
  };
  const std::string listed = "hosts = ['a', 'b']\nswitches = 2\n[[fabric.link]]\nends = ['a', 's0']\n[[fabric.link]]\n";
  const std::vector<Mistake> mistakes{
      {"hosts = 2\n[fabric.ecn]\nkmax = '10KiB'\nkmin = '20KiB'", 5, "kmin is 20 KiB, above kmax, 10 KiB"},
      {"hosts = 2\npfc = {priorities = 3, xoff = '64k', xon = '64k'}", 3, "below xoff"},
      {"hosts = 2\n[fabric.pfc]\nxoff = '64k'", 3, "needs \"priorities\""},
      {"rate = '1G'", 1, "needs \"hosts\""},
      {"hosts = 1000000000000", 2, "16384"},
      {"hosts = 8\ntopology = 'leaf-spine'\nleaves = 300\nspines = 300", 4, "more than 65536 links"},
      {"hosts = 8\ntopology = 'dragonfly'\ngroups = 512\nrouters = 512", 4, "more than 4096 switches"},
      {"hosts = 64\ntopology = 'fat-tree'\nradix = 4", 4, "at least 8"},
      {"hosts = 2\nspines = 2", 3, "leaf-spine"},
      {"hosts = 2\ntopology = 'fattree'", 3, "did you mean \"fat-tree\""},
      {"hosts = 2\ndelay = '2s'", 3, "at most 1s"},
      {"hosts = 2\nwindow_round_trips = nan", 3, "from 0.1 to 1000"},
      {"hosts = 2\nlink = [{name = 'h2-s0'}]", 3, "no link \"h2-s0\""},
      {"hosts = 2\nlink = [{name = 'h0-s0', fail_at = '2ms', return_at = '1ms'}]", 3, "fails first"},
      {"hosts = 2\nlink = [{name = 'h0-s0', return_at = '1ms'}]", 3, "fails first"},
      {"hosts = 2\nroute = [{at = 's0', to = 'h0', via = 'h1'}]", 3, "switches that share a link"},
      {"hosts = ['a', 'a']\nswitches = 1", 2, "used twice"},
      {"hosts = [\"\\u001b[2J\"]\nswitches = 1", 2, "\"?[2J\" is no name"},
      {listed + "ends = ['s0', 's1']", 2, "host b has no route"},
      {listed + "ends = ['b', 's1']", 7, "host b has no route to a"},
      {listed + "ends = ['a', 's1']", 7, "only one"},
      {listed + "ends = ['a', 'b']", 7, "a host and a switch"},
      {listed + "ends = ['b', 's2']", 7, "no host or switch \"s2\""},
  };
  for (const Mistake& mistake : mistakes)
    EXPECT_THAT([&] { topology_of(mistake.keys); },
                ThrowsMessage<std::invalid_argument>(
                    AllOf(StartsWith("topology:" + std::to_string(mistake.line) + ": "), HasSubstr(mistake.words))))
        << mistake.keys;
}

}  // namespace
}  // namespace uroce::fabric

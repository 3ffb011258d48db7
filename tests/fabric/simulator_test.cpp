#include <uroce/fabric/live_switch.hpp>
#include <uroce/link/simulated_link.hpp>

#include "support/fabric_flow.hpp"
#include "testbed.hpp"

namespace uroce::fabric {
namespace {

TEST(Simulator, OneFlowFillsItsLinkAtAnyRateAndCarriesRealData) {
  for (const double gbps : {0.01, 400.0, 6400.0}) {
    Simulator simulator(topology_of("topology = 'leaf-spine'\nhosts = 2\ndelay = '50ns'\nlatency = '50ns'\nrate = '" +
                                    std::to_string(gbps) + "G'"));
    test::WriteFlows flows(simulator, 16 << 10, 128);
    flows.add(0, 1);
    std::iota(flows.memory_of(0).begin(), flows.memory_of(0).end(), 1);
    flows.start();
    const Duration hundred_messages = from_seconds(100 * 8 * 16384e-9 / gbps);
    flows.gbps_over(hundred_messages);
    EXPECT_NEAR(flows.gbps_over(2 * hundred_messages)[0] / gbps, 0.98, 0.01) << gbps;
    EXPECT_TRUE(std::ranges::equal(flows.memory_of(0), flows.memory_of(1)));
  }
}

TEST(Simulator, IsTheSameForTheSameSeedHoweverOftenItStops) {
  const auto trace = [](std::uint64_t seed, int stops) {
    Simulator simulator(topology_of("topology = 'leaf-spine'\nhosts = 4\nloss = 0.002"), {.seed = seed});
    std::vector<std::pair<Time, std::uint32_t>> frames;
    simulator.network().watch(3,
                              [&](Bytes frame, Time now) { frames.emplace_back(now, wire::sum_words(frame.last(4))); });
    test::WriteFlows flows(simulator, 8 << 10, 8);
    for (NodeId from = 0; from < 3; ++from) flows.add(from, 3);
    flows.start();
    for (int stop = 0; stop < stops; ++stop) flows.gbps_over(100us / stops);
    return frames;
  };
  const auto first = trace(1, 1);
  EXPECT_GT(first.size(), 100U);
  EXPECT_EQ(first, trace(1, 20));
  EXPECT_NE(first, trace(2, 1));
}

TEST(Simulator, PollsOnlyTheHostsThatHaveSomethingDue) {
  Simulator simulator(topology_of("hosts = 3\nipv6 = true"));
  test::WriteFlows flows(simulator, 4096, 4);
  flows.add(0, 1);
  flows.start();
  std::vector<Time> polls;
  const Time start = simulator.now();
  simulator.host("h2").step = [&](Time now) {
    polls.push_back(now - start);
    return now == start ? now + 7us : never;
  };
  EXPECT_GT(flows.gbps_over(50us)[0], 0);
  EXPECT_THAT(polls, ElementsAre(0us, 7us));
  EXPECT_EQ(simulator.address(2).to_string(), "2001:db8::3");
}

TEST(Simulator, AFlowOutlivesTheFailureOfEachPathInTurn) {
  Simulator simulator(topology_of(R"(topology = "leaf-spine"
      hosts = 2
      rate = "100Mbps"
      link = [{name = "leaf0-spine0", fail_at = "1ms", return_at = "10ms"},
              {name = "leaf0-spine1", fail_at = "11ms"}])"));
  test::WriteFlows flows(simulator, 4096, 16);
  flows.add(0, 1, {.timeout = 11});
  flows.start();
  simulator.network().start_cable_changes();
  flows.gbps_over(60ms);
  EXPECT_GT(simulator.network().totals().dropped(DropCause::link_down), 0U);
  EXPECT_GT(flows.gbps_over(20ms)[0], 0.08);
}

TEST(Simulator, AWaitEndsAtItsTimeoutOrWhenNothingIsLeftToHappen) {
  Simulator simulator(topology_of("hosts = 2"));
  Device& device = simulator.host(0).device;
  const auto no = [] { return false; };
  EXPECT_FALSE(simulator.run_until(no, 1s));
  EXPECT_FALSE(device.wait_until(no, 2s));
  EXPECT_EQ(simulator.now(), 3s);
  EXPECT_THROW(device.wait_until(no), std::runtime_error);
  EXPECT_FALSE(simulator.run_until(no, Duration::max()));
}

TEST(LiveSwitch, ForwardsWhatFitsTheFarLink) {
  auto [sender, first] = SimulatedLink::make_pair();
  auto [receiver, second] = SimulatedLink::make_pair({.mtu = 1500});
  std::vector<std::unique_ptr<Link>> links;
  links.push_back(std::move(first));
  links.push_back(std::move(second));
  LiveSwitch live(topology_of("hosts = 2"), std::move(links), 1);
  FrameBurst burst(sender->reserve({}));
  for (const std::uint32_t size : {1515, 1514}) {
    std::ranges::copy(Testbed::frame_of({.size = size}), burst.next());
    burst.commit(size);
  }
  sender->send(burst.used(), {});
  for (Time now{}; now != never;) now = live.poll(now);
  EXPECT_EQ(receiver->receive(1s).size(), 1U);
  EXPECT_EQ(live.network().totals().dropped(DropCause::bad_size), 1U);
}

}  // namespace
}  // namespace uroce::fabric

// PFC and ETS at an endpoint.
#include "story.hpp"

namespace uroce::test {
namespace {

class Priorities : public Story {
 protected:
  /// At 100 Gb/s.
  static constexpr Duration longest = 335'539ns;

  Priorities() {
    settings.pfc = {.priorities = 1 << 3, .xoff = 8 << 10, .xon = 4 << 10, .headroom = 8 << 10, .watchdog = {1ms, 2ms}};
    attributes.path.traffic_class = 26 << 2;
    attributes.timeout = 0;
    start();
  }

  Qp& add_qp_of(std::uint8_t priority) {
    const std::uint8_t usual = std::exchange(attributes.path.traffic_class, priority << 5);
    Qp& added = add_qp(0x100 + priority);
    attributes.path.traffic_class = usual;
    return added;
  }
  void write_on(Qp& other, std::uint32_t size = 8) {
    node->engine.post(other, {.opcode = Opcode::write, .local = region->sge(0, size)});
  }

  void receive_pause(unsigned priority, std::uint16_t quanta) {
    wire::Pause pause;
    pause.set(priority, quanta);
    const auto frame = wire::encode_pause(attributes.path.destination_mac, pause);
    receive_frame({frame.begin(), frame.end()});
  }
  /// Takes the pause frames out of what was sent, and gives their quanta for priority 3.
  std::vector<int> pauses_sent() {
    wait(0s);
    std::vector<int> quanta;
    std::erase_if(link.sent, [&](const ByteVector& frame) {
      wire::Ethernet ethernet;
      const auto pause = wire::parse_ethernet(frame, ethernet) ? wire::parse_pause(ethernet) : std::nullopt;
      if (pause) quanta.push_back(pause->priorities == 1 << 3 ? pause->quanta[3] : -1);
      return pause.has_value();
    });
    return quanta;
  }
  void receive_writes(std::uint32_t first, std::uint32_t count) {
    for (std::uint32_t psn = first; psn < first + count; ++psn) receive(write_only(psn, here(), mtu));
  }
};

TEST_F(Priorities, APauseHoldsItsPriorityForItsQuantaAndNoOther) {
  Qp& other = add_qp_of(4);
  receive_pause(3, 1000);  // 5.12 µs
  post(Opcode::write);
  write_on(other);
  wait(5119ns);
  EXPECT_EQ(sent().at(0).dest_qp, other.attributes().dest_qp);
  wait(1ns);
  EXPECT_EQ(sent().at(0).dest_qp, peer_qp);
  EXPECT_EQ(counters().rx_pause_ns, 5120U);
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Priorities, APausedPriorityKeepsNoneOfTheOthersWindow) {
  settings.link_window_bytes = 4 * congestion::packet_charge(mtu);
  start();
  post(Opcode::write, 8 * mtu);
  EXPECT_THAT(sent(), SizeIs(4));
  receive_pause(3, 0xFFFF);
  write_on(add_qp_of(0));
  EXPECT_THAT(sent(), SizeIs(1));
}

TEST_F(Priorities, EachDatagramHasItsAddressHandlesPriority) {
  type = QpType::ud;
  start();
  const AddressHandle lossless(attributes.path);
  const AddressHandle lossy(ipv4_path());
  receive_pause(3, 0xFFFF);
  for (const AddressHandle* address : {&lossy, &lossless}) post({.opcode = Opcode::send, .target = {address, peer_qp}});
  EXPECT_THAT(sent(), SizeIs(1));
  receive_pause(3, 0);
  EXPECT_EQ(sent().at(0).path.priority(), 3);
}

TEST_F(Priorities, AFloodOfLossyFramesTakesNoRoomFromLosslessOnes) {
  node->engine.stall_receiving(now + 100us);
  attributes.path.traffic_class = 0;
  for (int frame = 0; frame < 100; ++frame) receive(packet(op::cnp, 0, 16));
  drops();
  attributes.path.traffic_class = 26 << 2;
  receive_writes(0, 14);
  EXPECT_THAT(pauses_sent(), ElementsAre(0xFFFF));
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Priorities, AZeroPauseResumesAndPausesComeUntaggedOnAVlan) {
  attributes.path.vlan = {100, 3};
  start();
  receive_pause(3, 0xFFFF);
  post(Opcode::write);
  EXPECT_THAT(sent(), IsEmpty());
  receive_pause(3, 0);
  EXPECT_THAT(sent(), SizeIs(1));
}

TEST_F(Priorities, APauseForALossyPriorityIsOnlyCounted) {
  receive_pause(4, 0xFFFF);
  write_on(add_qp_of(4));
  EXPECT_THAT(sent(), SizeIs(1));
  EXPECT_EQ(counters().rx_pause_frames, 1U);
}

TEST_F(Priorities, TheWatchdogEndsAStormAndThenObeysAgain) {
  receive_pause(3, 0xFFFF);
  post(Opcode::write);
  const auto storm_for = [&](Duration duration) {
    for (const Time end = now + duration; now < end; wait(100us)) receive_pause(3, 0xFFFF);
  };
  storm_for(900us);
  EXPECT_THAT(sent(), IsEmpty());
  storm_for(200us);
  post(Opcode::write);
  EXPECT_THAT(sent(), SizeIs(2));
  EXPECT_EQ(counters().pause_watchdog_events, 1U);
  storm_for(2ms);
  post(Opcode::write);
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(Priorities, AStuckReceiverPausesAtXoffRepeatsItAndResumesWhenDrained) {
  node->engine.stall_receiving(now + 400us);
  receive_writes(0, 7);
  EXPECT_THAT(pauses_sent(), IsEmpty());
  receive_writes(7, 2);
  EXPECT_THAT(pauses_sent(), ElementsAre(0xFFFF));
  wait(longest);
  EXPECT_THAT(pauses_sent(), ElementsAre(0xFFFF, 0xFFFF));
  EXPECT_THAT(sent(), IsEmpty());
  wait(100us);
  EXPECT_THAT(pauses_sent(), ElementsAre(0));
  EXPECT_THAT(sent(), ElementsAre(IsAck(8, 9)));
}

TEST_F(Priorities, AStuckReceiverDropsPastItsHeadroomAndItsWatchdogGivesUp) {
  node->engine.stall_receiving(now + 1s);
  receive_writes(0, 15);
  EXPECT_THAT(drops(), ElementsAre(Drop::buffer_full));
  wait(1ms + longest);
  EXPECT_EQ(pauses_sent().back(), 0);
  wait(10ms);
  EXPECT_THAT(pauses_sent(), IsEmpty());
  EXPECT_EQ(counters().pause_watchdog_events, 1U);
}

TEST_F(Priorities, AnEngineThatFallsBehindPausesItsPeerAndLosesNothing) {
  std::vector<Incoming> backlog;
  backlog.reserve(200);
  for (std::uint32_t psn = 0; psn < 200; ++psn) backlog.push_back(write_only(psn, here(), mtu));
  settings.pfc.headroom = 256 << 10;
  start();
  receive_burst(backlog);
  EXPECT_THAT(pauses_sent(), ElementsAre(0xFFFF, 0));
  EXPECT_THAT(sent().back(), IsAck(199, 200));
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Priorities, ATimedPauseEndsByItself) {
  wait(0s);
  node->engine.send_pause(3, 400us);
  wait(1ms);
  // The second covers the 232.2 µs that are left after half of the first.
  EXPECT_THAT(pauses_sent(), ElementsAre(0xFFFF, 45358));
}

TEST_F(Priorities, WeightedClassesShareWhatStrictOnesLeave) {
  settings.ets = EtsSettings::parse("1:70, 2:30%");
  settings.qp_window_bytes = settings.link_window_bytes = 1 << 30;
  capacity.send_depth = 1024;
  start();
  link.full = true;
  Qp& large = add_qp_of(1);
  Qp& small = add_qp_of(2);
  for (int message = 0; message < 1000; ++message) {
    write_on(large, 4 * mtu);
    write_on(small, 4 * mtu);
  }
  write_on(add_qp_of(0));
  link.full = false;
  const std::vector<Seen> frames = sent();
  EXPECT_EQ(frames.at(0).path.priority(), 0);
  const auto of_large =
      std::ranges::count(std::span(frames).first(4000), 1, [](auto& seen) { return seen.path.priority(); });
  EXPECT_NEAR(of_large, 2800, 16);
}

TEST(Ets, AClassThatWasIdleSavesNothingUp) {
  congestion::EtsArbiter arbiter(EtsSettings::parse("0+1:50,2:50"));
  for (int turn = 0; turn < 1000; ++turn) arbiter.charge(arbiter.pick(0b100), 1000);
  std::vector<unsigned> order;
  for (int turn = 0; turn < 6; ++turn) arbiter.charge(order.emplace_back(arbiter.pick(0b111)), 1000);
  EXPECT_THAT(order, ElementsAre(1, 0, 2, 1, 2, 0));
}

TEST(Ets, RefusesWhatCannotBeMet) {
  EXPECT_THAT(refusal_of([] { EtsSettings::parse("3:70,4:40"); }), HasSubstr("add up to 110"));
  EXPECT_THAT(refusal_of([] { EtsSettings::parse("3:70,3:30"); }), HasSubstr("named twice"));
  EXPECT_THAT(refusal_of([] { EtsSettings::parse("8:100"); }), HasSubstr("no priority 8"));
  EXPECT_THAT(refusal_of([] { EtsSettings::parse("70,30"); }), HasSubstr("3:70,4:30"));
}

}  // namespace
}  // namespace uroce::test

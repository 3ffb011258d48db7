#include <uroce/congestion/dcqcn.hpp>

#include "story.hpp"

namespace uroce::test {
namespace {

using congestion::Dcqcn;

/// In Gb/s, once the timers up to `now` have run.
double rate_at(Dcqcn& dcqcn, Time now, std::uint64_t bytes_sent = 0) {
  dcqcn.on_sent(bytes_sent, now);
  return dcqcn.rate() / 1e9;
}

// Every figure here was worked out from the formulas in docs/traffic/congestion.md, without this code.
TEST(DcqcnTrace, FollowsThePaper) {
  Dcqcn dcqcn({}, 100e9);
  dcqcn.on_cnp(0us);
  EXPECT_EQ(rate_at(dcqcn, 0us), 50);  // alpha is 1
  dcqcn.on_cnp(10us);
  EXPECT_EQ(rate_at(dcqcn, 64us), 25);  // the target is now 50, and the timer started again

  EXPECT_EQ(rate_at(dcqcn, 65us), 37.5);  // fast recovery
  EXPECT_EQ(rate_at(dcqcn, 120us), 43.75);
  EXPECT_EQ(rate_at(dcqcn, 175us), 46.875);
  EXPECT_EQ(rate_at(dcqcn, 230us), 48.4375);
  EXPECT_DOUBLE_EQ(rate_at(dcqcn, 285us), 49.23875);  // additive: the target is 50.04
  EXPECT_DOUBLE_EQ(rate_at(dcqcn, 340us), 49.659375);

  dcqcn.on_cnp(350us);  // alpha has decayed six times, to (255/256)^6 = 0.976790
  EXPECT_NEAR(rate_at(dcqcn, 350us), 25.405980, 1e-6);
  EXPECT_NEAR(dcqcn.alpha(), 0.976881, 1e-6);
  EXPECT_DOUBLE_EQ(dcqcn.target(), 49.659375e9);
}

TEST(DcqcnTrace, GoesHyperOnlyWhenTimeAndBytesBothPassTheThreshold) {
  Dcqcn dcqcn({}, 100e9);
  dcqcn.on_cnp(0us);
  dcqcn.on_cnp(0us);
  EXPECT_EQ(rate_at(dcqcn, 0us, 9'999'999), 25);
  EXPECT_EQ(rate_at(dcqcn, 0us, 1), 37.5);
  rate_at(dcqcn, 0us, 50'000'000);  // b = 6: two additive steps
  EXPECT_DOUBLE_EQ(dcqcn.target(), 50.08e9);
  rate_at(dcqcn, 4 * 55us);  // t = 4: four more
  EXPECT_DOUBLE_EQ(dcqcn.target(), 50.24e9);
  rate_at(dcqcn, 5 * 55us);  // min(t, b) = 5
  EXPECT_DOUBLE_EQ(dcqcn.target(), 50.44e9);
  rate_at(dcqcn, 7 * 55us);  // min(t, b) = 6, twice
  EXPECT_DOUBLE_EQ(dcqcn.target(), 51.24e9);
}

TEST(DcqcnTrace, FollowsNvidiasDefaults) {
  Dcqcn dcqcn(DcqcnSettings::connectx(), 100e9);
  dcqcn.on_cnp(0ns);
  EXPECT_DOUBLE_EQ(rate_at(dcqcn, 0ns), 50.048828125);  // alpha is 1023/1024
  dcqcn.on_cnp(500ns);
  EXPECT_DOUBLE_EQ(rate_at(dcqcn, 500ns), 50.048828125);  // too soon for another cut
  dcqcn.on_cnp(4us);                                      // one period with CNPs and three without: alpha is 0.984465
  EXPECT_NEAR(rate_at(dcqcn, 303us), 25.413160, 1e-6);
  EXPECT_EQ(dcqcn.target(), 100e9);  // there was no increase between the cuts
  EXPECT_NEAR(rate_at(dcqcn, 304us), 62.706580, 1e-6);
  dcqcn.on_cnp(305us);
  EXPECT_NEAR(dcqcn.target(), 62.706580e9, 1e3);
}

TEST(DcqcnTrace, MakesUpForALongSilenceAsIfItHadBeenPolled) {
  Dcqcn polled({}, 400e9);
  Dcqcn left({}, 400e9);
  for (int cut = 0; cut < 40; ++cut)
    for (Dcqcn* each : {&polled, &left}) each->on_cnp(0us);
  EXPECT_EQ(left.rate(), DcqcnSettings{}.min_rate);
  for (Time now = 0us; now < 100ms; now += 55us) polled.on_sent(0, now);
  EXPECT_NEAR(rate_at(left, 100ms), rate_at(polled, 100ms), 1e-6);
  EXPECT_EQ(rate_at(left, 24h), 0);
  EXPECT_EQ(left.deadline(), never);
}

class Reaction : public Story {
 protected:
  Reaction() {
    settings.line_rate = 1e9;
    start();
  }
  void receive_cnp() { receive(packet(op::cnp, 0, 16)); }
  /// The rate of the frames that leave in `duration`, in Mb/s.
  double megabits_in(Duration duration) {
    wait(duration);
    std::size_t bytes = 0;
    for (const Seen& seen : sent()) bytes += seen.frame.size();
    return static_cast<double>(bytes) * 8e-6 / to_seconds(duration);
  }
};

TEST_F(Reaction, PacketsAreEcnCapableUnlessThereIsNoCongestionControl) {
  const auto traffic_class = [&] {
    start();
    post(Opcode::write);
    return sent().at(0).path.traffic_class;
  };
  attributes.path.traffic_class = 26 << 2;
  EXPECT_EQ(traffic_class(), 106);
  attributes.path.traffic_class = (26 << 2) | 1;
  EXPECT_EQ(traffic_class(), 105);
  attributes.path.traffic_class = 26 << 2;
  settings.congestion.algorithm = CongestionSettings::Algorithm::none;
  EXPECT_EQ(traffic_class(), 104);
  receive_cnp();
  EXPECT_EQ(counters().rp_cnp_ignored, 1U);
  EXPECT_FALSE(qp->is_congested());
}

TEST_F(Reaction, ACnpPacesRequestsAndReadResponses) {
  settings.congestion.dcqcn.increase_period = 1s;
  for (const bool reads : {false, true}) {
    start();
    receive_cnp();
    if (reads)
      receive(read_request(0, here(), 64 * mtu));
    else
      post(Opcode::write, 64 * mtu);
    EXPECT_NEAR(megabits_in(1ms), 500, 10);
  }
}

TEST_F(Reaction, AQpThatHasRecoveredBypassesItsPacerAgain) {
  receive_cnp();
  wait(1ms);
  post(Opcode::write, 64 * mtu);
  EXPECT_THAT(sent(), SizeIs(64));
  EXPECT_FALSE(qp->is_congested());
}

TEST_F(Reaction, ARisingRateShortensTheWaitThatHasBegun) {
  for (int cut = 0; cut < 20; ++cut) receive_cnp();
  post(Opcode::write, 2 * mtu);
  EXPECT_THAT(sent(), SizeIs(1));
  wait(600us);  // at 1 Mb/s it would be 9 ms
  EXPECT_THAT(sent(), SizeIs(1));
}

TEST_F(Reaction, TheLowerOfItsRateAndTheUsersLimitHolds) {
  attributes.rate_limit = 200e6;
  start();
  receive_cnp();
  post(Opcode::write, 64 * mtu);
  EXPECT_NEAR(megabits_in(2ms), 200, 5);
}

TEST_F(Reaction, ACnpFromAStrangerSlowsNobody) {
  Path stranger = reversed(attributes.path);
  stranger.source = IpAddress::parse("192.0.2.99");
  Incoming cnp = packet(op::cnp, 0, 16);
  cnp.dest_qp = own_qp;
  receive_frame(wire::make_frame(stranger, cnp, cnp.payload));
  EXPECT_THAT(drops(), ElementsAre(Drop::wrong_source));
  EXPECT_FALSE(qp->is_congested());

  type = QpType::ud;
  start();
  receive_frame(wire::make_frame(stranger, cnp, cnp.payload));
  EXPECT_FALSE(qp->is_congested());
}

TEST_F(Reaction, ACnpSlowsOnlyItsOwnQpAndOnlyThisConnection) {
  const Qp& other = add_qp(0x12);
  receive_cnp();
  EXPECT_EQ(qp->congestion_rate(), 500e6);
  EXPECT_FALSE(other.is_congested());
  move_to(QpState::reset);
  node->bring_up(*qp, attributes);
  EXPECT_FALSE(qp->is_congested());
}

}  // namespace
}  // namespace uroce::test

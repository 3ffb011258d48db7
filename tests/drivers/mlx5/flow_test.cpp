#include <gmock/gmock.h>

#include <uroce/mlx5/port_flows.hpp>

#include "model_nic.hpp"

namespace uroce::mlx5 {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Octets = ModelNic::Octets;

Octets ethernet(std::uint16_t type, bool tagged, const Octets& payload = Octets(46)) {
  Octets frame(tagged ? 18 : 14);
  if (tagged) store_be32(&frame[12], 0x81006007);
  store_be16(&frame[frame.size() - 2], type);
  frame.insert(frame.end(), payload.begin(), payload.end());
  return frame;
}

Octets ip(const char* to, std::uint8_t protocol, bool tagged = false, const Octets& payload = Octets(24)) {
  const IpAddress address = IpAddress::parse(to);
  Octets packet(address.is_v4() ? 16 : 24);
  packet[address.is_v4() ? 9 : 6] = protocol;
  std::ranges::copy(address.on_wire(), std::back_inserter(packet));
  packet.insert(packet.end(), payload.begin(), payload.end());
  return ethernet(address.is_v4() ? 0x0800 : 0x86DD, tagged, packet);
}

Octets udp(const char* to, std::uint16_t port, bool tagged = false, std::uint32_t qp = 0x11) {
  Octets datagram(24);
  store_be16(datagram.data(), 4791);
  store_be16(&datagram[2], port);
  store_be32(&datagram[12], qp);
  return ip(to, 17, tagged, datagram);
}

std::vector<Octets> every_roce_v2(std::uint32_t qp = 0x11) {
  return {udp("192.0.2.1", 4791, false, qp), udp("192.0.2.1", 4791, true, qp), udp("2001:db8::1", 4791, false, qp),
          udp("2001:db8::1", 4791, true, qp)};
}

std::vector<std::string> planned(const FlowSettings& settings) {
  std::vector<std::string> lines;
  for (const FlowRule& rule : plan_flows(settings)) lines.push_back(rule.to_string());
  return lines;
}

TEST(FlowPlan, FillsGroupOneBeforeJumpingToIt) {
  EXPECT_THAT(
      planned({.queues = 2}),
      ElementsAre("group 1: IPv4 UDP 4791 QP&0x1=0x0 -> queue 0", "group 1: IPv4 UDP 4791 QP&0x1=0x1 -> queue 1",
                  "group 1: IPv4 UDP 4791 -> queue 0", "group 0: IPv4 UDP 4791 -> group 1",
                  "group 1: IPv6 UDP 4791 QP&0x1=0x0 -> queue 0", "group 1: IPv6 UDP 4791 QP&0x1=0x1 -> queue 1",
                  "group 1: IPv6 UDP 4791 -> queue 0", "group 0: IPv6 UDP 4791 -> group 1",
                  "group 0: type 0x8915 -> queue 0", "group 0: VLAN type 0x8915 -> queue 0"));
}

TEST(FlowPlan, CoversEveryQpWhenQueuesAreNoPowerOfTwo) {
  EXPECT_THAT(planned({.queues = 3}),
              testing::IsSupersetOf(
                  {"group 1: IPv4 UDP 4791 QP&0x3=0x0 -> queue 0", "group 1: IPv4 UDP 4791 QP&0x3=0x1 -> queue 1",
                   "group 1: IPv4 UDP 4791 QP&0x3=0x2 -> queue 2", "group 1: IPv4 UDP 4791 QP&0x3=0x3 -> queue 0"}));
}

TEST(FlowPlan, NeedsAQueue) { EXPECT_THROW(plan_flows({.queues = 0}), std::invalid_argument); }

class Flows : public testing::Test {
 protected:
  void expect_fate(const std::vector<Octets>& frames, const std::string& fate) const {
    for (const Octets& frame : frames) EXPECT_EQ(nic.fate_of(frame), fate) << testing::PrintToString(frame);
  }

  ModelNic nic;
};

TEST_F(Flows, TakeRoceAndLeaveTheRestToTheKernel) {
  const PortFlows flows(ModelNic::port, {});
  expect_fate(every_roce_v2(), "queue 0");
  expect_fate({ethernet(0x8915, false), ethernet(0x8915, true)}, "queue 0");
  expect_fate({ethernet(0x0806, false), ethernet(0x88CC, true), udp("192.0.2.1", 53), udp("2001:db8::1", 4790),
               ip("192.0.2.1", 6), ip("192.0.2.1", 1), ip("2001:db8::1", 58), ip("ff02::1:ff00:1", 58)},
              "kernel");
  EXPECT_EQ(flows.fallback_cause(), "");
}

TEST_F(Flows, AnOwnIpv4AddressTakesOnlyItsOwnPings) {
  const PortFlows flows(ModelNic::port, {.own_addresses = {IpAddress::parse("192.0.2.1")}});
  expect_fate({ip("192.0.2.1", 1), ip("192.0.2.1", 1, true)}, "queue 0");
  expect_fate({ethernet(0x0806, false), ethernet(0x0806, true)}, "kernel");
  expect_fate({ip("192.0.2.9", 1), ip("192.0.2.1", 6), ip("2001:db8::1", 58)}, "kernel");
}

TEST_F(Flows, AnOwnIpv6AddressLeavesItsGroupToTheKernelWhichMayShareIt) {
  const PortFlows flows(ModelNic::port, {.own_addresses = {IpAddress::parse("2001:db8::1")}});
  expect_fate({ip("2001:db8::1", 58), ip("2001:db8::1", 58, true)}, "queue 0");
  expect_fate({ip("2001:db8::9", 58), ip("ff02::1:ff00:1", 58), ip("ff02::1", 58)}, "kernel");
}

TEST_F(Flows, AloneOnAVlanItTakesDiscoveryThereAndNowhereElse) {
  // The last two share a solicited-node group.
  const std::vector own{IpAddress::parse("192.0.2.1"), IpAddress::parse("2001:db8::1"),
                        IpAddress::parse("2001:db8:1::1")};
  const std::vector tagged_7{ethernet(0x0806, true), ip("ff02::1:ff00:1", 58, true)};
  {
    const PortFlows flows(ModelNic::port, {.own_addresses = own, .own_vlan = 7});
    expect_fate(tagged_7, "queue 0");
    expect_fate({ethernet(0x0806, false), ip("ff02::1:ff00:1", 58), ip("ff02::1:ff00:9", 58, true)}, "kernel");
  }
  const PortFlows flows(ModelNic::port, {.own_addresses = own, .own_vlan = 8});
  expect_fate(tagged_7, "kernel");
}

TEST_F(Flows, RssSpreadsOverEveryQueue) {
  const PortFlows flows(ModelNic::port, {.queues = 3, .steering = Steering::rss});
  expect_fate(every_roce_v2(), "RSS 0 1 2");
  expect_fate({ethernet(0x8915, false)}, "queue 0");
}

TEST_F(Flows, SteerByQpWhereDpdkCan) {
  const PortFlows flows(ModelNic::port, {.queues = 4});
  if (!dpdk_matches_qp()) {
    EXPECT_EQ(flows.steering(), Steering::rss);
    EXPECT_THAT(flows.fallback_cause(), HasSubstr("DPDK 23.07"));
    expect_fate(every_roce_v2(), "RSS 0 1 2 3");
    return;
  }
  EXPECT_EQ(flows.steering(), Steering::by_qp);
  expect_fate(every_roce_v2(0x010100), "queue 0");
  expect_fate(every_roce_v2(0x000001), "queue 1");
  expect_fate(every_roce_v2(0xFFFFFE), "queue 2");
  Octets without_bth = udp("192.0.2.1", 4791, false, 3);
  without_bth.resize(14 + 20 + 8);
  expect_fate({without_bth}, "queue 0");
}

TEST_F(Flows, FallBackToRssAndLeaveNoRuleOfTheFirstTry) {
  nic.refuses = [](const ModelNic::Rule& rule) { return rule.jump != 0; };
  const PortFlows flows(ModelNic::port, {.queues = 2});
  EXPECT_EQ(flows.steering(), Steering::rss);
  expect_fate(every_roce_v2(), "RSS 0 1");
  EXPECT_EQ(nic.rules.size(), 4);
}

TEST_F(Flows, ARefusedRuleIsNamedAndTheOthersAreRemoved) {
  nic.refuses = [this](const ModelNic::Rule&) { return nic.rules.size() == 1; };
  EXPECT_THAT([] { PortFlows(ModelNic::port, {}); },
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("IPv6 UDP 4791"), HasSubstr("not on this NIC"))));
  EXPECT_TRUE(nic.rules.empty());
}

TEST_F(Flows, TheKernelGetsRoceBackAfterwards) {
  {
    const PortFlows flows(ModelNic::port, {.queues = 2});
  }
  expect_fate(every_roce_v2(), "kernel");
}

TEST_F(Flows, IsolationIsSetOrItsRefusalReported) {
  isolate_flows(ModelNic::port);
  EXPECT_TRUE(nic.isolated);
  nic.can_isolate = false;
  EXPECT_THAT([] { isolate_flows(ModelNic::port); }, ThrowsMessage<std::runtime_error>(HasSubstr("no reason given")));
}

}  // namespace
}  // namespace uroce::mlx5

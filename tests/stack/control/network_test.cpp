// Neighbours, routes and what lies below the BTH.
#include <set>

#include <uroce/wire/neighbour_message.hpp>

#include "scapy_frames.hpp"
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

FrameBytes from_hex(std::string_view hex) {
  FrameBytes bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) bytes.push_back(std::stoi(std::string(hex.substr(at, 2)), {}, 16));
  return bytes;
}

/// The values that `field` takes in the RoCE frames among `frames`.
std::set<std::uint32_t> values_of(const std::vector<FrameBytes>& frames,
                                  const std::function<std::uint32_t(const wire::Packet&)>& field) {
  std::set<std::uint32_t> values;
  for (const FrameBytes& frame : frames)
    if (wire::Packet packet; !wire::parse_frame(frame, packet)) values.insert(field(packet));
  return values;
}

struct Neighbour : TwoHostsTest {
  std::vector<FrameBytes> answers_to(const FrameBytes& frame) {
    lan.inject(frame);
    lan.run_for(1ms);
    return std::exchange(sent, {});
  }

  const FrameBytes solicitation = from_hex(scapy::solicitation);
};

TEST_F(Neighbour, ArpIsAnswered) {
  EXPECT_THAT(answers_to(from_hex(scapy::arp_request)), ElementsAre(from_hex(scapy::arp_reply)));
}

TEST_F(Neighbour, ASolicitationIsAnswered) {
  EXPECT_THAT(answers_to(solicitation), ElementsAre(from_hex(scapy::advertisement)));
}

TEST_F(Neighbour, ADuplicateAddressProbeIsAnsweredToAll) {
  EXPECT_THAT(answers_to(from_hex(scapy::probe)), ElementsAre(from_hex(scapy::probe_answer)));
}

TEST_F(Neighbour, PingIsAnsweredInBothFamilies) {
  EXPECT_THAT(answers_to(from_hex(scapy::ping)), ElementsAre(from_hex(scapy::ping_reply)));
  EXPECT_THAT(answers_to(from_hex(scapy::ping_v6)), ElementsAre(from_hex(scapy::ping_reply_v6)));
}

TEST_F(Neighbour, NothingIsAnsweredForAnotherAddressOrToAGroup) {
  const auto ping = [](std::string_view from, std::string_view to) {
    return ping_frame({.source_mac = mac(9), .destination_mac = mac(1), .source = ip(from), .destination = ip(to)});
  };
  EXPECT_EQ(answers_to(ping("192.0.2.9", "192.0.2.1")).size(), 1);
  EXPECT_THAT(answers_to(ping("192.0.2.9", "192.0.2.7")), IsEmpty());
  EXPECT_THAT(answers_to(ping("224.0.0.1", "192.0.2.1")), IsEmpty());
  EXPECT_THAT(answers_to(ping("ff02::1", "2001:db8::1")), IsEmpty());
  for (const auto& [from, wanted] :
       {std::pair{"192.0.2.9", "192.0.2.7"}, {"2001:db8::9", "2001:db8::7"}, {"ff02::1", "2001:db8::1"}})
    EXPECT_THAT(answers_to(wire::make_neighbour_question({false, ip(from), mac(9), ip(wanted)}, {})), IsEmpty());
}

TEST_F(Neighbour, ASolicitationThatIsDamagedOrWasRoutedIsIgnored) {
  const auto with = [&](std::size_t at, std::uint8_t value) {
    FrameBytes frame = solicitation;
    frame[at] = value;
    if (at != 56) repair_icmp(frame);
    return frame;
  };
  EXPECT_THAT(answers_to(with(21, 254)), IsEmpty());  // hop limit
  EXPECT_THAT(answers_to(with(56, 0)), IsEmpty());    // checksum
  EXPECT_THAT(answers_to(with(79, 0)), IsEmpty());    // option length
  EXPECT_THAT(answers_to(with(79, 2)), IsEmpty());
  EXPECT_THAT(answers_to({solicitation.begin(), solicitation.end() - 1}), IsEmpty());
}

TEST_F(Neighbour, IsAskedOnceForManyLookupsAndAgainWhenTheAnswerIsOld) {
  for (const auto& [peer, question] :
       {std::pair{"192.0.2.1", scapy::clients_arp_request}, {"2001:db8::1", scapy::clients_solicitation}}) {
    sent.clear();
    const PathLookup first(client.device, ip(peer));
    PathLookup(client.device, ip(peer)).wait();
    PathLookup(client.device, ip(peer)).wait();
    EXPECT_EQ(first.path().destination_mac, mac(1));
    EXPECT_THAT(sent, ElementsAre(from_hex(question), testing::_));
    lan.run_for(11s);
    PathLookup(client.device, ip(peer)).wait();
    EXPECT_EQ(sent.size(), 4);
  }
}

TEST_F(Neighbour, ThatStartsLateIsFound) {
  fate = [&](FrameBytes&) { return lan.now() < 3s ? 0 : 1; };
  Ends ends = connect();
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(Neighbour, ThatIsAbsentIsNamedAfterFourSeconds) {
  EXPECT_THAT([&] { PathLookup(client.device, ip("192.0.2.7")).wait(); },
              fails_with("no answer from 192.0.2.7 to ARP; check that the peer is running"));
  EXPECT_EQ(lan.now(), 4s);
  EXPECT_THAT([&] { PathLookup(client.device, ip("2001:db8::7")).wait(); }, fails_with("to neighbour discovery"));
}

using Routing = TwoHostsTest;

TEST_F(Routing, AnAddressThatCannotBeAPeerIsRefusedWithoutAFrame) {
  const auto connect_to = [&](std::string_view peer) {
    return [this, peer] {
      QueuePair qp = client.make_qp();
      Connection(qp, ip(peer), port).wait();
    };
  };
  EXPECT_THAT(connect_to("198.51.100.1"), fails_with("no route to 198.51.100.1: it is on none of this port's subnets"));
  EXPECT_THAT(connect_to("192.0.2.2"), fails_with("192.0.2.2 is this port's own address"));
  EXPECT_THAT(connect_to("0.0.0.0"), is_misuse("the peer's address is zero"));
  EXPECT_THAT(connect_to("ff02::1"), is_misuse("is a multicast group"));
  EXPECT_THAT(sent, IsEmpty());
}

TEST(Gateway, CarriesAConnectionToAnotherSubnet) {
  for (const auto& [far, gateway] : {std::pair{"198.51.100.3", "192.0.2.254"}, {"2001:db8:1::3", "fe80::fe"}}) {
    TwoHosts hosts({.mtu = 4200}, {.mtu = 4200, .gateways = {ip(gateway)}});
    Host remote(hosts.lan.add_host({"198.51.100.3/24", "2001:db8:1::3/64"}));
    hosts.lan.add_host({"192.0.2.254/24", "fe80::fe/64"});
    hosts.fate = [](FrameBytes& frame) {
      if (wire::Packet packet; wire::parse_frame(frame, packet)) return 1;
      if (load<MacAddress>(frame.data()) != mac(4)) return 0;
      store(frame.data(), load<MacAddress>(&frame[6]) == mac(2) ? mac(3) : mac(2));
      store(&frame[6], mac(4));
      return 1;
    };
    hosts.server_ip = ip(far);
    hosts.listener = std::make_unique<Listener>(remote.device, port);
    Ends ends{hosts.client.make_qp(), remote.make_qp()};
    hosts.join(ends);
    ends.client_qp.post_send(
        {.opcode = Opcode::write, .local = hosts.client.put("far"), .remote = remote.memory.remote()});
    hosts.client.cq.wait();
    EXPECT_EQ(text_of(remote.memory.bytes()), "far");
  }
}

TEST(Gateway, ThatIsAbsentIsNamed) {
  const TwoHosts hosts({}, {.gateways = {ip("192.0.2.254")}});
  EXPECT_THAT([&] { PathLookup(hosts.client.device, ip("198.51.100.3")).wait(); },
              fails_with("no answer to ARP from 192.0.2.254, the gateway to 198.51.100.3"));
  EXPECT_THAT([&] { PathLookup(hosts.client.device, ip("2001:db8:1::3")).wait(); }, fails_with("no route"));
}

TEST(Gateway, ComesAfterAnotherLinksOwnSubnet) {
  control::ControlPlane plane(seeded_entropy(1));
  plane.add_interface({.subnets = {Subnet::parse("192.0.2.1/24")}, .gateways = {ip("192.0.2.254")}});
  plane.add_interface({.subnets = {Subnet::parse("198.51.100.1/24")}});
  plane.on_request({.kind = control::Request::Kind::resolve, .path = {.destination = ip("198.51.100.2")}}, 0s);
  plane.poll(0s);
  EXPECT_THAT(plane.outbox().frames, ElementsAre(testing::Field(&control::ControlFrame::link, 1)));
}

TEST(VlanTag, IsOnArpCmDataAndAcks) {
  TwoHosts hosts({.vlan = {100, 3}}, {.vlan = {100, 3}});
  Ends ends = hosts.connect();
  EXPECT_TRUE(hosts.carries_data(ends));
  PathLookup(hosts.client.device, ip("2001:db8::1")).wait();
  EXPECT_EQ(hosts.sent.size(), 2 + 3 + 4 + 2);
  for (const FrameBytes& frame : hosts.sent) EXPECT_EQ(load_be32(&frame[12]), 0x8100'6064);
  EXPECT_EQ(hosts.take_messages().at(0).service_level, 3);
}

TEST(VlanTag, OfAnotherVlanIsCountedAsSuch) {
  const TwoHosts hosts({.vlan = {100}}, {.vlan = {200}});
  EXPECT_THAT([&] { PathLookup(hosts.client.device, hosts.server_ip).wait(); }, fails_with("same link and VLAN"));
  EXPECT_EQ(hosts.server.device.counters().dropped(Drop::wrong_vlan), hosts.sent.size());
}

struct BothFamilies : TwoHosts, testing::TestWithParam<const char*> {
  BothFamilies() { server_ip = ip(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, BothFamilies, testing::Values("192.0.2.1", "2001:db8::1"));

TEST_P(BothFamilies, TheAcceptingEndFollowsDscpAndHopLimit) {
  Ends ends = connect({.path = {.traffic_class = 26 * 4 + 2, .hop_limit = 9}});
  EXPECT_THAT(values_of(std::exchange(sent, {}), [](const auto& packet) { return packet.ip.traffic_class; }),
              ElementsAre(26 * 4));  // QP 1 does not react to congestion
  EXPECT_TRUE(carries_data(ends));
  EXPECT_THAT(values_of(sent, [](const auto& packet) { return packet.ip.traffic_class; }), ElementsAre(106));
  EXPECT_THAT(values_of(sent, [](const auto& packet) { return packet.ip.hop_limit; }), ElementsAre(9));
}

TEST_P(BothFamilies, RoceV1IsChosenByTheConnectingEnd) {
  Ends ends = connect({.path = {.version = RoceVersion::v1}});
  EXPECT_TRUE(carries_data(ends));
  EXPECT_THAT(values_of(sent, [](const auto& packet) { return packet.ethernet.type; }), ElementsAre(0x8915));
}

TEST_P(BothFamilies, TheUdpSourcePortFollowsFromTheFlowLabel) {
  Ends ends = connect({.path = {.flow_label = 0xABCDE}});
  EXPECT_TRUE(carries_data(ends));
  EXPECT_THAT(values_of(sent, [](const auto& packet) { return packet.udp_source_port; }),
              ElementsAre(0xC000 | (0x3CDE ^ 0x2A)));
  EXPECT_THAT([&] { connect({.path = {.flow_label = 1 << 20}}); }, is_misuse("flow_label"));
}

TEST_P(BothFamilies, WithNoFlowLabelThePortsMakeOne) {
  Ends ends = make_ends();
  dial(ends);
  const ConnectionRequest request = listener->next(1s);
  EXPECT_EQ(take_messages().at(0).flow_label, (31 * request.peer_port() + port) & 0xFFFFF);
}

}  // namespace
}  // namespace uroce::test

#include <uroce/wire/cm_message.hpp>

#include "story.hpp"

namespace uroce::test {
namespace {

// Offsets in an untagged IPv4 frame.
constexpr std::size_t ip_at = 14;
constexpr std::size_t udp_at = 34;
constexpr std::size_t bth_at = 42;

class Drops : public Story {
 protected:
  ByteVector good_frame() { return frame_of(write_only(0, here())); }

  /// A good frame with one byte changed, and the IPv4 checksum mended.
  ByteVector with_byte(std::size_t offset, std::uint8_t value) {
    ByteVector frame = good_frame();
    frame[offset] = value;
    wire::update_ipv4_checksum(&frame[ip_at]);
    return frame;
  }

  ByteVector sent_along(const std::function<void(Path&)>& change) {
    Path path = reversed(attributes.path);
    change(path);
    Incoming write = write_only(0, here());
    write.dest_qp = own_qp;
    return wire::make_frame(path, write, write.payload);
  }

  void expect_dropped(ByteVector frame, Drop reason, const std::string& explanation = "") {
    receive_frame(std::move(frame));
    EXPECT_THAT(drops(), ElementsAre(reason));
    EXPECT_THAT(last_drop(), HasSubstr(explanation));
    EXPECT_THAT(sent(), IsEmpty());
    EXPECT_TRUE(region->untouched());
  }
};

TEST_F(Drops, EachMalformedFieldHasItsOwnCounter) {
  expect_dropped(with_byte(12, 0x12), Drop::not_roce, "0x1200");
  expect_dropped(with_byte(ip_at, 0x55), Drop::bad_ip_header);
  expect_dropped(with_byte(ip_at + 6, 0x20), Drop::ip_fragment);
  expect_dropped(with_byte(udp_at + 5, 0), Drop::bad_udp_length);
  expect_dropped(with_byte(bth_at, 0x1F), Drop::unknown_opcode, "0x1f");
  expect_dropped(with_byte(bth_at, op::read_request), Drop::bad_length);
  expect_dropped(with_byte(bth_at + 1, 0x41), Drop::bad_version);
  ByteVector frame = good_frame();
  frame[ip_at + 10] ^= 1;
  expect_dropped(frame, Drop::bad_ip_checksum);
}

TEST_F(Drops, AFrameCutAnywhere) {
  const ByteVector whole = good_frame();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const bool recognisable = size < ip_at || size >= udp_at + 4;
    expect_dropped({whole.begin(), whole.begin() + size}, recognisable ? Drop::truncated : Drop::not_roce);
  }
}

TEST_F(Drops, AFrameForSomebodyElse) {
  expect_dropped(with_byte(5, 9), Drop::foreign_mac, "020000000009");
  expect_dropped(sent_along([](Path& path) { path.destination.bytes[15] = 9; }), Drop::foreign_address, "192.0.2.9");
  expect_dropped(sent_along([](Path& path) { path.vlan.id = 200; }), Drop::wrong_vlan, "VLAN 200");
  Incoming write = write_only(0, here());
  for (const std::uint32_t number : {0x99U, wire::cm_qp}) {
    write.dest_qp = number;
    expect_dropped(frame_of(write), Drop::unknown_qp);
  }
}

TEST_F(Drops, APacketThatTheQpDoesNotAdmit) {
  expect_dropped(sent_along([](Path& path) { path.source.bytes[15] = 9; }), Drop::wrong_source,
                 "from 192.0.2.9 to QP 0x11: the QP is connected to another address, 192.0.2.2");
  for (const wire::Service service : {wire::Service::uc, wire::Service::ud, wire::Service::xrc})
    expect_dropped(frame_of(packet(wire::opcode_in(service, op::send_only), 0)), Drop::wrong_transport);
  for (const QpState state : {QpState::error, QpState::reset, QpState::init}) {
    node->engine.modify_qp(*qp, step_to(state, type, attributes));
    expect_dropped(good_frame(), Drop::wrong_qp_state);
  }
}

TEST_F(Drops, APacketForAnotherAddressOfTheSamePort) {
  ScriptedLink second;
  const IpAddress address = IpAddress::parse("192.0.2.7");
  node->engine.add_link(second, {{{address}}});
  second.arriving.push_back(sent_along([&](Path& path) { path.destination = address; }));
  wait(0s);
  EXPECT_THAT(drops(), ElementsAre(Drop::foreign_address));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Drops, OnlyTheDefaultPartitionIsAdmitted) {
  Incoming write = write_only(0, here());
  write.pkey = 0x8001;
  expect_dropped(frame_of(write), Drop::wrong_pkey, "0x8001");
  write.pkey = 0x7FFF;  // a limited member of it
  receive(write);
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));
}

TEST_F(Drops, TheIcrcCoversWhatMustNotChangeInFlight) {
  // IP ID, DF, UDP source port, AckReq, PSN, address, payload
  for (const std::size_t offset : {ip_at + 5, ip_at + 6, udp_at, bth_at + 8, bth_at + 11, bth_at + 19, bth_at + 30})
    expect_dropped(with_byte(offset, offset == ip_at + 6 ? 0 : good_frame()[offset] ^ 0x80), Drop::bad_icrc);
  // DSCP and ECN, TTL, UDP checksum, FECN and BECN
  for (const std::size_t offset : {ip_at + 1, ip_at + 8, udp_at + 6, bth_at + 4}) {
    start();
    receive_frame(with_byte(offset, 0xC2));
    EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));
  }
}

TEST_F(Drops, ControlFramesAreHandedOverWhileThereIsRoom) {
  std::vector<ByteVector> handed;
  control_sink = [&](std::uint16_t /*link*/, Bytes frame) {
    if (handed.size() == 3) return false;
    handed.emplace_back(frame.begin(), frame.end());
    return true;
  };
  start();
  Incoming mad = packet(wire::cm_opcode, 0, wire::mad_bytes);
  mad.dest_qp = wire::cm_qp;
  mad.qkey = wire::cm_qkey;
  std::ranges::copy(wire::encode_cm({}), mad.payload.begin());
  const std::vector control{with_byte(13, 0x06), with_byte(ip_at + 9, wire::ip_protocol::icmp), frame_of(mad)};
  for (const ByteVector& frame : control) receive_frame(frame);
  EXPECT_EQ(handed, control);
  expect_dropped(with_byte(ip_at + 9, 6), Drop::not_roce);
  expect_dropped(frame_of(mad), Drop::control_overrun);
}

TEST_F(Drops, OfIpv6OnlyIcmpIsForTheControlPlane) {
  int handed = 0;
  control_sink = [&](std::uint16_t /*link*/, Bytes /*frame*/) { return ++handed > 0; };
  attributes.path = ipv6_path();
  start();
  ByteVector frame = good_frame();
  frame[ip_at + 6] = wire::ip_protocol::icmpv6;
  receive_frame(frame);
  frame[ip_at + 6] = 6;
  expect_dropped(frame, Drop::not_roce);
  EXPECT_EQ(handed, 1);
}

TEST_F(Drops, AreCountedAmongFramesReceivedAndSinceAnEarlierReading) {
  receive_frame(with_byte(5, 9));
  const Counters earlier = counters();
  receive_frame(with_byte(5, 9));
  receive_frame(good_frame());
  Counters since = counters();
  since -= earlier;
  EXPECT_EQ(since.dropped(Drop::foreign_mac), 1U);
  EXPECT_EQ(since.rx_packets, 2U);
  EXPECT_EQ(since.rx_bytes, 2 * good_frame().size());
  EXPECT_EQ(since.tx_bytes, sent().at(0).frame.size());
}

using Encapsulation = Story;

TEST_F(Encapsulation, DataAndAcksFollowThePath) {
  for (const Path& plain : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)}) {
    Path& path = attributes.path = plain;
    path.vlan = {100, 3};
    path.traffic_class = 106;
    path.hop_limit = 9;
    path.flow_label = 0x54321;
    start();
    post(Opcode::send);
    receive(write_only(0, here()));
    const std::vector<Seen> frames = sent();
    EXPECT_THAT(frames, ElementsAre(Is(op::send_only, 0), IsAck(0, 1)));
    for (const Seen& frame : frames) {
      const auto fields = [](const Path& of) {
        return std::tie(of.source_mac, of.destination_mac, of.vlan, of.source, of.destination, of.version,
                        of.traffic_class, of.hop_limit);
      };
      EXPECT_TRUE(fields(frame.path) == fields(path));
      EXPECT_EQ(frame.path.flow_label, path.source.is_v4() ? 0 : path.flow_label);
      EXPECT_EQ(frame.udp_source_port, path.version == RoceVersion::v2 ? 0xC000 | (0x0321 ^ 0x15) : 0);
    }
  }
}

}  // namespace
}  // namespace uroce::test

#include <gtest/gtest.h>

#include <uroce/udp/icrc_patch.hpp>
#include <uroce/udp/receiver.hpp>

#include "support/paths.hpp"
#include "support/random.hpp"

namespace uroce::udp {
namespace {

using test::Buffer;

constexpr std::size_t id_at = wire::ethernet_bytes + 4;
constexpr std::size_t source_port_at = wire::ethernet_bytes + wire::ipv4_bytes;

wire::Packet parsed(Bytes frame) {
  wire::Packet packet;
  EXPECT_FALSE(wire::parse_frame(frame, packet));
  return packet;
}

Buffer send_with(std::size_t payload_bytes, Path path = test::ipv4_path()) {
  path.source_mac = peer_mac;
  path.flow_label = wire::flow_label_for_port(0xC000);
  return wire::make_frame(path, {.opcode = wire::op::send_only, .dest_qp = 0x11}, test::counting_bytes(payload_bytes));
}

/// As a peer would send it that has this ID and source port.
Buffer sent_as(Buffer frame, std::uint16_t id, std::uint16_t source_port) {
  store_be16(&frame[id_at], id);
  store_be16(&frame[source_port_at], source_port);
  wire::update_ipv4_checksum(&frame[wire::ethernet_bytes]);
  const wire::Packet packet = parsed(frame);
  wire::store_icrc(&frame[wire::ethernet_bytes + packet.covered.size()], packet.expected_icrc());
  return frame;
}

/// From no more than a socket shows of it.
Buffer through_socket(Bytes frame) {
  const wire::Packet packet = parsed(frame);
  const Bytes datagram(&packet.covered[wire::bth_offset(packet.encapsulation)],
                       packet.ip.payload_length - wire::udp_bytes);
  Buffer rebuilt(max_frame_bytes);
  const Frame whole =
      rebuild_frame(rebuilt.data(), packet.ethernet.destination, packet.ip, packet.udp_source_port, datagram, 3);
  recover_id(whole);
  rebuilt.resize(whole.size);
  return rebuilt;
}

bool has_right_icrc(Bytes frame) {
  const wire::Packet packet = parsed(frame);
  return packet.icrc == packet.expected_icrc();
}

TEST(IcrcPatch, EqualsComputingTheIcrcAgain) {
  test::Random random(1);
  for (std::size_t size = 0; size <= wire::max_path_mtu; size += random.between(1, 16)) {
    const Buffer before = sent_as(send_with(size), 0, 0);
    const auto id = static_cast<std::uint16_t>(random.any() >> random.pick({16, 26}));
    const auto port = static_cast<std::uint16_t>(random.any());
    const std::size_t covered = parsed(before).covered.size();
    const std::uint32_t for_id = icrc_change_for(id, covered - 4);
    EXPECT_EQ(parsed(before).icrc ^ for_id ^ icrc_change_for(port, covered - wire::ipv4_bytes),
              parsed(sent_as(before, id, port)).icrc);
    EXPECT_EQ(field_change_for(for_id, covered - 4), id);
  }
}

TEST(RebuiltFrames, AreThoseThatWereSentWhateverTheirId) {
  test::Random random(2);
  for (int round = 0; round < 300; ++round) {
    const Buffer plain =
        send_with(random.pick({0U, 1U, 8U, random.between(0, wire::max_path_mtu), wire::max_path_mtu}));
    const Buffer from_nic = sent_as(plain, random.any(), 0xC000 | random.any());
    EXPECT_EQ(through_socket(from_nic), from_nic);
    const Buffer from_socket = sent_as(plain, random.between(0, max_segments - 1), wire::roce_udp_port);
    EXPECT_EQ(through_socket(from_socket), from_socket);
  }
  const Buffer over_ipv6 = send_with(100, test::ipv6_path());
  EXPECT_EQ(through_socket(over_ipv6), over_ipv6);
}

TEST(RebuiltFrames, OfOneDatagramGetTheirIdsHoweverThePeerCounts) {
  using Ids = std::vector<std::uint16_t>;
  for (const Ids& ids :
       {Ids{0, 1, 2, 3}, Ids{0, 0, 0, 0}, Ids{7, 8, 9}, Ids{0, 1, 0, 1}, Ids{9, 9, 2}, Ids{0, 5}, Ids{4}}) {
    std::vector<Buffer> buffers;
    for (const std::uint16_t id : ids) {
      Buffer& frame = buffers.emplace_back(sent_as(send_with(256), id, 0xC000));
      store_be16(&frame[id_at], buffers.size() - 1);
      wire::update_ipv4_checksum(&frame[wire::ethernet_bytes]);
    }
    std::vector<Frame> frames(buffers.size());
    std::ranges::transform(buffers, frames.begin(),
                           [](Buffer& each) { return Frame{each.data(), static_cast<std::uint32_t>(each.size())}; });
    recover_ids(frames);
    for (std::size_t index = 0; index < ids.size(); ++index)
      EXPECT_EQ(buffers[index], sent_as(send_with(256), ids[index], 0xC000)) << index;
  }
}

TEST(RebuiltFrames, FromASocketHaveNoIdThatLinuxWouldNotGive) {
  EXPECT_FALSE(has_right_icrc(through_socket(sent_as(send_with(64), max_segments, wire::roce_udp_port))));
  EXPECT_FALSE(has_right_icrc(through_socket(sent_as(send_with(64), max_segments, first_source_port))));
}

TEST(RebuiltFrames, FromASocketFailTheirCheckAfterAnyFlippedPayloadBit) {
  Buffer frame = sent_as(send_with(1024), 5, wire::roce_udp_port);
  for (std::size_t at = parsed(frame).payload.data() - frame.data(); at < frame.size(); ++at)
    for (int bit = 0; bit < 8; ++bit) {
      frame[at] ^= 1 << bit;
      ASSERT_FALSE(has_right_icrc(through_socket(frame))) << at << " " << bit;
      frame[at] ^= 1 << bit;
    }
}

TEST(RebuiltFrames, OfAnySizeFitTheirBufferAndAreDroppedAsTruncated) {
  for (const std::size_t size : {1, 15, 9000, 65507}) {
    Buffer frame(max_frame_bytes);
    const Path path = test::ipv4_path();
    const Frame whole = rebuild_frame(frame.data(), {}, {path.source, path.destination}, 1, Buffer(size), 0);
    recover_id(whole);
    frame.resize(whole.size);
    wire::Packet packet;
    EXPECT_EQ(wire::parse_frame(frame, packet).reason, Drop::truncated);
    EXPECT_LE(frame.size(), max_frame_bytes);
  }
}

}  // namespace
}  // namespace uroce::udp

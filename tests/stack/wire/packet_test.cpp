#include <set>

#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/frame.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;

// Offsets in an untagged IPv4 frame.
constexpr std::size_t ip_at = 14;
constexpr std::size_t udp_at = 34;
constexpr std::size_t bth_at = 42;

Buffer sample(const Path& path, std::uint8_t opcode = wire::op::write_only, std::size_t payload_bytes = 8) {
  return wire::make_frame(path, {.opcode = opcode, .dest_qp = 0x11}, counting_bytes(payload_bytes));
}

Fault fault_of(Bytes frame) {
  wire::Packet packet;
  return wire::parse_frame(frame, packet);
}

Fault fault_with(Buffer frame, std::size_t at, std::uint8_t value) {
  frame.at(at) = value;
  return fault_of(frame);
}

/// A frame whose IP and UDP lengths leave `size` bytes from the BTH through the pad.
Fault fault_with_transport_bytes(std::uint8_t opcode, std::size_t size) {
  Buffer frame = sample(ipv4_path(), opcode, 64);
  store_be16(&frame[ip_at + 2], 28 + size + 4);
  store_be16(&frame[udp_at + 4], 8 + size + 4);
  return fault_of(frame);
}

auto is_fault(Drop reason, std::uint64_t received, std::uint64_t expected) {
  return testing::FieldsAre(reason, received, expected);
}

/// The bits that can flip without changing the ICRC, as a mask for each byte from the IP header on.
std::map<std::size_t, int> unprotected_bits(const Path& path, std::size_t payload_bytes) {
  const Buffer frame = sample(path, wire::op::send_only, payload_bytes);
  const wire::Packet packet = parsed(frame);
  Buffer covered = copy_of(packet.covered);
  std::map<std::size_t, int> bits;
  for (std::size_t bit = 0; bit < 8 * covered.size(); ++bit) {
    covered[bit / 8] ^= 1 << bit % 8;
    if (wire::compute_icrc(covered, packet.encapsulation) == packet.icrc) bits[bit / 8] |= 1 << bit % 8;
    covered[bit / 8] ^= 1 << bit % 8;
  }
  return bits;
}

// So the IP ID, DF, the ports and the pad are all protected. The sizes lie on both sides of the short-packet path.
TEST(Icrc, MasksExactlyWhatMayChangeInFlight) {
  using Bits = std::map<std::size_t, int>;
  for (const std::size_t size : {0, 5, 68, 72, 76, 80, 88, 92, 300}) {
    // DSCP and ECN, TTL, both checksums, FECN and BECN
    EXPECT_EQ(unprotected_bits(ipv4_path(), size),
              (Bits{{1, 255}, {8, 255}, {10, 255}, {11, 255}, {26, 255}, {27, 255}, {32, 255}}));
    // traffic class and flow label, hop limit, UDP checksum, FECN and BECN
    EXPECT_EQ(unprotected_bits(ipv6_path(), size),
              (Bits{{0, 15}, {1, 255}, {2, 255}, {3, 255}, {7, 255}, {46, 255}, {47, 255}, {52, 255}}));
    EXPECT_EQ(unprotected_bits(v1_path(), size), (Bits{{0, 15}, {1, 255}, {2, 255}, {3, 255}, {7, 255}, {44, 255}}));
  }
}

TEST(Icrc, IsFoundFromTheIpLength) {
  Buffer frame = sample(ipv4_path(), wire::op::send_only, 0);
  ASSERT_EQ(frame.size(), 60U);  // 58, and Ethernet's padding
  EXPECT_TRUE(icrc_ok(frame));
  frame.resize(64, 0xEE);  // as in a capture that keeps the FCS
  EXPECT_TRUE(icrc_ok(frame));
  EXPECT_TRUE(parsed(frame).payload.empty());
}

TEST(Builder, LeavesNothingOfWhatItsBufferHeld) {
  for (const Path& path : every_path())
    for (std::size_t size = 0; size < 8; ++size) {
      Buffer dirty(max_frame_bytes, 0xEE);
      const wire::Headers headers{.opcode = wire::op::send_only, .dest_qp = 0x11};
      dirty.resize(wire::FrameBuilder(path, 0, 0x11).build(dirty.data(), headers, counting_bytes(size)));
      EXPECT_EQ(dirty, sample(path, wire::op::send_only, size));
    }
}

TEST(Builder, StaysInsideALinksBuffer) {
  for (const Path& path : every_path())
    for (unsigned opcode = 0; opcode < 256; ++opcode) {
      const wire::Headers headers{.opcode = static_cast<std::uint8_t>(opcode)};
      const Buffer payload(headers.info().has_payload ? wire::max_path_mtu : 0);
      Buffer buffer(max_frame_bytes + 16, 0xEE);
      wire::FrameBuilder(path, 1, 2).build(buffer.data(), headers, payload);
      ASSERT_EQ(copy_of(Bytes(buffer).last(16)), Buffer(16, 0xEE)) << opcode;
    }
}

TEST(Parser, NamesEveryTruncation) {
  for (const Path& path : every_path()) {
    const Buffer frame = sample(path);
    const wire::Packet packet = parsed(frame);
    const std::size_t network = packet.covered.data() - frame.data();
    // Until the UDP destination port is there, nothing says that the frame is RoCE.
    const std::size_t port_end = path.version == RoceVersion::v1 ? 0 : wire::bth_offset(packet.encapsulation) - 4;
    for (std::size_t size = 0; size < frame.size(); ++size) {
      const bool anonymous = size >= network && size < network + port_end;
      EXPECT_EQ(name_of(fault_of(copy_of(Bytes(frame).first(size))).reason), anonymous ? "not_roce" : "truncated")
          << size;
    }
  }
}

TEST(Parser, LeavesOtherTrafficAlone) {
  const Buffer frame = sample(ipv4_path());
  EXPECT_THAT(fault_with(frame, 13, 0x06), is_fault(Drop::not_roce, 0x0806, 0));
  EXPECT_EQ(fault_with(frame, ip_at + 9, 6).reason, Drop::not_roce);    // TCP
  EXPECT_EQ(fault_with(frame, udp_at + 3, 53).reason, Drop::not_roce);  // another port
  EXPECT_EQ(fault_with(frame, ip_at + 7, 1).reason, Drop::not_roce);    // a later fragment has no port
  EXPECT_EQ(fault_with(sample(ipv6_path()), ip_at + 6, 58).reason, Drop::not_roce);
  EXPECT_EQ(fault_with(sample(v1_path()), ip_at + 6, 17).reason, Drop::not_roce);
}

TEST(Parser, NamesEachFaultOfTheNetworkHeaders) {
  Buffer frame = sample(ipv4_path());
  EXPECT_THAT(fault_with(frame, ip_at, 0x65), is_fault(Drop::bad_ip_header, 0x65, 0x45));
  EXPECT_THAT(fault_with(sample(ipv6_path()), ip_at, 0x40), is_fault(Drop::bad_ip_header, 0x40, 0x60));
  EXPECT_EQ(fault_with(frame, ip_at + 6, 0x20).reason, Drop::ip_fragment);
  EXPECT_THAT(fault_with(frame, ip_at + 3, 69), is_fault(Drop::truncated, 68, 69));
  EXPECT_THAT(fault_with(frame, ip_at + 3, 43), is_fault(Drop::truncated, 43, 44));
  EXPECT_THAT(fault_with(frame, ip_at + 3, 0), is_fault(Drop::truncated, 0, 44));
  EXPECT_THAT(fault_with(frame, udp_at + 5, 47), is_fault(Drop::bad_udp_length, 47, 48));
  frame.insert(frame.begin() + udp_at, 4, 1);  // IP options
  EXPECT_THAT(fault_with(frame, ip_at, 0x46), is_fault(Drop::bad_ip_header, 0x46, 0x45));
}

TEST(Parser, NamesEachFaultOfTheTransportHeaders) {
  EXPECT_THAT(fault_with(sample(ipv4_path()), bth_at + 1, 1), is_fault(Drop::bad_version, 1, 0));
  for (const int opcode : {0x15, 0x1F, 0x2C, 0x44, 0x60, 0x80, 0xBC, 0xFF})
    EXPECT_THAT(fault_with(sample(ipv4_path()), bth_at, opcode), is_fault(Drop::unknown_opcode, opcode, 0));
  EXPECT_THAT(fault_with_transport_bytes(wire::op::write_only, 24), is_fault(Drop::bad_length, 24, 28));
  EXPECT_THAT(fault_with_transport_bytes(wire::op::ack, 20), is_fault(Drop::bad_length, 20, 16));
  EXPECT_THAT(fault_with_transport_bytes(wire::op::send_only, 13), is_fault(Drop::bad_length, 13, 16));
}

TEST(Parser, RefusesAPadWithNoRoomForIt) {
  EXPECT_THAT(fault_with(sample(ipv4_path(), wire::op::send_only, 0), bth_at + 1, 0x30),
              is_fault(Drop::bad_length, 12, 15));
  EXPECT_THAT(fault_with(sample(ipv4_path(), wire::op::ack, 0), bth_at + 1, 0x10), is_fault(Drop::bad_length, 16, 17));
}

TEST(Parser, GivesTheWayBackWithoutTheCongestionMark) {
  for (Path path : every_path()) {
    path.traffic_class = 107;
    const Buffer frame = sample(path);
    EXPECT_TRUE(parsed(frame).congested());
    const Path back = parsed(frame).return_path(5);
    EXPECT_THAT(back,
                testing::FieldsAre(5, path.destination_mac, path.source_mac, path.vlan, path.destination, path.source,
                                   path.version, 104, 64, path.source.is_v4() ? 0 : path.flow_label));
  }
}

TEST(Drops, EachHasItsOwnNameAndSentence) {
  std::set<std::string> texts;
  for (std::size_t i = 0; i < drop_reason_count; ++i) {
    const Fault fault{static_cast<Drop>(i), 1, 2};
    texts.emplace(name_of(fault.reason));
    texts.insert(fault.to_string());
  }
  EXPECT_EQ(texts.size(), 2 * drop_reason_count);
}

TEST(Syndromes, CodesStandForTheStandardValues) {
  const std::vector<std::uint32_t> credits{0,    1,    2,    3,    4,    6,     8,     12,    16,   24,   32,
                                           48,   64,   96,   128,  192,  256,   384,   512,   768,  1024, 1536,
                                           2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768};
  for (std::size_t code = 1; code < credits.size(); ++code) {
    EXPECT_EQ(wire::credits_of(code), credits[code]);
    EXPECT_EQ(wire::credit_code_for(credits[code]), code);
    EXPECT_EQ(wire::credit_code_for(credits[code] - 1), code - 1);
  }
  EXPECT_EQ(wire::credit_code_for(UINT32_MAX), 30);
  EXPECT_EQ(wire::rnr_delay(0), 655360us);
  EXPECT_EQ(wire::rnr_delay(1), 10us);
  EXPECT_EQ(wire::rnr_delay(24), 40960us);
  EXPECT_EQ(wire::rnr_delay(31), 491520us);
  EXPECT_EQ(wire::timeout_of(14), 67108864ns);
}

TEST(CmMessages, OtherDatagramsAreRefused) {
  const auto mad = wire::encode_cm({.kind = wire::CmKind::rtu});
  EXPECT_TRUE(wire::parse_cm(mad));
  EXPECT_FALSE(wire::parse_cm(Bytes(mad).first(255)));
  for (const std::size_t at : {0, 1, 2, 3, 16, 17}) {
    auto other = mad;
    other[at] ^= 0x40;
    EXPECT_FALSE(wire::parse_cm(other)) << at;
  }
  EXPECT_THAT([] { return PrivateData(Buffer(225)); }, refuses("225 bytes of private data"));
}

}  // namespace
}  // namespace uroce::test

#include <rapidcheck.h>

#include <uroce/base/text.hpp>
#include <uroce/wire/cm_message.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

void expect_property(void (*property)()) {
  setenv("RC_PARAMS", "seed=1 max_success=500", 0);
  EXPECT_TRUE(rc::check(property));
}

/// Any number of so many bits, at every size of test.
std::uint64_t any_bits(unsigned bits) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()) >> (64 - bits);
}

Buffer any_bytes(std::size_t size) { return *rc::gen::container<Buffer>(size, rc::gen::arbitrary<std::uint8_t>()); }

TEST(Properties, APsnsDistanceUndoesAdditionAcrossTheWrap) {
  expect_property([] {
    const Psn start(any_bits(24));
    const auto count = static_cast<std::int32_t>(any_bits(23));
    RC_ASSERT((start + count) - start == count);
    RC_ASSERT(start - (start + count) == -count);
  });
}

TEST(Properties, ASizeSurvivesPrinting) {
  expect_property([] {
    const std::uint64_t size = any_bits(20) << any_bits(5);
    RC_ASSERT(parse_size(format_size(size)) == size);
  });
}

TEST(Properties, AnyTransportHeadersSurviveBuildingAndParsing) {
  expect_property([] {
    Path path = every_path()[any_bits(16) % 6];
    path.traffic_class = any_bits(8);
    path.hop_limit = any_bits(8);
    store_be32(&path.source.bytes[12], any_bits(32));
    Buffer raw = any_bytes(48);
    raw[0] = any_bits(8);
    while (wire::opcode_table[raw[0]].operation == wire::Operation::unknown) raw[0] += 37;
    wire::Headers headers;
    wire::read_bth(raw.data(), headers);
    wire::read_extensions(raw.data(), headers.info(), headers);
    const Buffer payload = counting_bytes(headers.info().has_payload ? any_bits(12) : 0);

    const Buffer frame = wire::make_frame(path, headers, payload);
    const wire::Packet packet = parsed(frame);
    RC_ASSERT(icrc_ok(frame));
    RC_ASSERT(!path.source.is_v4() || wire::ipv4_checksum_ok(packet.covered.data()));
    RC_ASSERT(packet.ip.traffic_class == path.traffic_class && packet.ip.hop_limit == path.hop_limit);
    RC_ASSERT(wire::make_frame(path, packet.headers, packet.payload) == frame);
  });
}

TEST(Properties, ACmMessageKeepsItsPrivateData) {
  expect_property([] {
    const auto kind = static_cast<wire::CmKind>(0x10 + any_bits(16) % 9);
    Buffer data = any_bytes(any_bits(16) % (wire::private_data_room(kind) + 1));
    const auto message = wire::parse_cm(wire::encode_cm({.kind = kind, .private_data = Bytes(data)}));
    data.resize(wire::private_data_room(kind));
    RC_ASSERT(message && message->kind == kind && copy_of(message->private_data.bytes()) == data);
  });
}

}  // namespace
}  // namespace uroce::test

#include <gtest/gtest.h>

#include "support/environment.hpp"
#include "support/node_pair.hpp"

namespace uroce::test {
namespace {

/// Two connected engines, with a region each.
struct Exchanging : NodePair {
  explicit Exchanging(const PairSettings& settings = {}, const QpAttributes& attributes = usual_attributes())
      : NodePair(settings) {
    connect(client, server, attributes);
  }

  /// Runs one request to its end, which must be a success.
  void run(const SendRequest& request) {
    ASSERT_EQ(a.engine.post(client, request), PostResult::ok);
    settle();
    const std::vector<Completion> done = a.completions();
    ASSERT_EQ(done.size(), 1U);
    EXPECT_EQ(done[0].status, Status::success);
    EXPECT_EQ(done[0].opcode, request.opcode);
  }

  void send_write_and_read(std::uint32_t size) {
    SCOPED_TRACE(size);
    const ByteVector data = pattern(size, size);
    near.write(0, data);
    server.post(ReceiveRequest{.local = far.sge(0, size)});
    run({.opcode = Opcode::send, .local = near.sge(0, size)});
    EXPECT_EQ(b.completions().at(0).byte_length, size);
    EXPECT_EQ(far.read(0, size), data);

    run({.opcode = Opcode::write, .local = near.sge(0, size), .remote = far.remote(0x8001)});
    EXPECT_EQ(far.read(0x8001, size), data);
    run({.opcode = Opcode::read, .local = near.sge(0x8003, size), .remote = far.remote(0x8001)});
    EXPECT_EQ(near.read(0x8003, size), data);
  }

  Qp& client = a.create_qp(0x11);
  Qp& server = b.create_qp(0x22);
  Region near{a.keys(), a.domain, 0x10000};
  Region far{b.keys(), b.domain, 0x10000};
};

TEST(Exchange, MovesEverySizeAtEveryPathMtu) {
  for (std::uint32_t mtu = 256; mtu <= 4096; mtu *= 2) {
    QpAttributes attributes = usual_attributes();
    attributes.path_mtu = mtu;
    Exchanging pair({}, attributes);
    std::uint64_t packets = 0;
    for (const std::uint32_t size : {0U, 1U, 2U, 3U, 4U, 5U, 6U, 7U, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 5}) {
      pair.send_write_and_read(size);
      packets += 2 * std::max(1U, (size + mtu - 1) / mtu) + 1;
    }
    EXPECT_EQ(pair.a.counters().tx_packets, packets);
  }
}

TEST(Exchange, RunsOverIpv6VlanAndRoceV1) {
  for (Path path : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)}) {
    Exchanging({.path = path}).send_write_and_read(2500);
    path.vlan = {100, 3};
    Exchanging({.path = path}).send_write_and_read(2500);
  }
}

TEST(Exchange, AtomicsReturnWhatTheyReplaced) {
  Exchanging pair;
  pair.far.set_word(8, 40);
  pair.run({.opcode = Opcode::fetch_add, .local = pair.near.sge(0, 8), .remote = pair.far.remote(8), .operand = 2});
  EXPECT_EQ(pair.near.word(0), 40U);
  pair.run({.opcode = Opcode::compare_swap,
            .local = pair.near.sge(0, 8),
            .remote = pair.far.remote(8),
            .operand = 7,
            .compare = 42});
  EXPECT_EQ(pair.near.word(0), 42U);
  EXPECT_EQ(pair.far.word(8), 7U);
}

TEST(Exchange, AtomicWriteThenFlush) {
  Exchanging pair;
  pair.run({.opcode = Opcode::atomic_write, .remote = pair.far.remote(16), .operand = 0x0102030405060708});
  pair.run({.opcode = Opcode::flush, .remote = pair.far.remote(16), .flush = {.length = 8}});
  EXPECT_EQ(pair.far.word(16), 0x0102030405060708U);
}

TEST(Exchange, FullMovesTheLongestMessage) {
  if (!full_tests()) GTEST_SKIP() << "it needs 4 GiB of memory; set UROCE_FULL_TESTS=1";
  constexpr std::uint32_t size = wire::max_message_bytes;
  QpAttributes attributes = usual_attributes();
  attributes.path_mtu = 4096;
  Exchanging pair({}, attributes);
  Region near(pair.a.keys(), pair.a.domain, size);
  Region far(pair.b.keys(), pair.b.domain, size);
  pair.server.post(ReceiveRequest{.local = far.sge(0, size)});

  for (const Opcode opcode : {Opcode::write, Opcode::send, Opcode::read}) {
    Region& source = opcode == Opcode::read ? far : near;
    for (std::size_t at = 0; at < size; at += 1024) source.set_word(at, at + static_cast<unsigned>(opcode));
    pair.run({.opcode = opcode, .local = near.sge(0, size), .remote = far.remote()});
    EXPECT_EQ(std::memcmp(near.bytes().data(), far.bytes().data(), size), 0);
  }
  EXPECT_EQ(pair.b.completions().at(0).byte_length, size);
  EXPECT_TRUE(near.guards_intact() && far.guards_intact());
}

}  // namespace
}  // namespace uroce::test

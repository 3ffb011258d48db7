#include <gmock/gmock.h>

#include <uroce/link/tap_link.hpp>

#include "support/node.hpp"
#include "support/scripted_link.hpp"

namespace uroce::test {
namespace {

/// Puts lent payloads into their frames, as a NIC does.
class BorrowingLink : public ScriptedLink {
 public:
  std::shared_ptr<void> map_for_dma(Bytes /*memory*/) override { return mapping; }
  ZeroCopyList* zero_copy_list() override { return &zero_copy_list_; }

  void send(std::size_t count, Time now) override {
    ScriptedLink::send(count, now);
    for (const ZeroCopyPayload& piece :
         std::span(zero_copy_list_.list).first(std::exchange(zero_copy_list_.count, 0))) {
      ByteVector& frame = sent[sent.size() - count + piece.frame];
      frame.resize(frame.size() - piece.payload.size());
      frame.insert(frame.begin() + piece.header_bytes, piece.payload.begin(), piece.payload.end());
    }
  }

  std::shared_ptr<void> mapping = std::make_shared<int>();

 private:
  ZeroCopyList zero_copy_list_{.smallest = 512};
};

/// A QP with a path MTU of 1024 and no peer, and a region that is mapped or not.
struct Sender {
  explicit Sender(bool mapped, QpType type = QpType::rc, const Path& path = ipv4_path())
      : node(tap, path), qp(node.create_qp(0x11, type)) {
    QpAttributes attributes = usual_attributes();
    attributes.path = path;
    attributes.dest_qp = 0x22;
    node.bring_up(qp, attributes);
    region.write(0, pattern(0x2000));
    if (mapped) node.engine.map_for_dma(region.grant());
  }

  /// Returns how many of its packets were not copied.
  std::uint64_t write(const SgeList& from) {
    const std::uint64_t before = node.counters().zero_copy_packets;
    EXPECT_EQ(node.engine.post(qp, {.opcode = Opcode::write, .local = from}), PostResult::ok);
    node.engine.poll(Time{});
    return node.counters().zero_copy_packets - before;
  }

  BorrowingLink* link = new BorrowingLink;
  TapLink tap{std::unique_ptr<Link>(link), {}};
  Node node;
  Qp& qp;
  Region region{node.keys(), node.domain, 0x2000};
};

TEST(ZeroCopy, SendsTheSameFramesAsTheCopy) {
  for (Path path : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)})
    for (const Vlan vlan : {Vlan{}, Vlan{100, 3}}) {
      path.vlan = vlan;
      Sender lending(true, QpType::rc, path);
      Sender copying(false, QpType::rc, path);
      for (const std::uint32_t size : {2048 + 512, 2048 + 513, 2048 + 514, 2048 + 515}) {
        EXPECT_EQ(lending.write(lending.region.sge(3, size)), 3U);
        EXPECT_EQ(copying.write(copying.region.sge(3, size)), 0U);
      }
      EXPECT_EQ(lending.link->sent, copying.link->sent);
      EXPECT_EQ(lending.node.counters().tx_bytes, copying.node.counters().tx_bytes);
    }
}

TEST(ZeroCopy, CopiesWhatIsShortOrInPiecesOrNotMapped) {
  Sender sender(true);
  const Region other(sender.node.keys(), sender.node.domain, 1024);
  EXPECT_EQ(sender.write(sender.region.sge(0, 1024 + 511)), 1U);
  EXPECT_EQ(sender.write(other.sge(0, 1024)), 0U);
  const std::array pieces{sender.region.sge(0, 1500), sender.region.sge(4096, 1572)};
  EXPECT_EQ(sender.write(std::span<const Sge>(pieces)), 2U);
}

TEST(ZeroCopy, CopiesWhatNoAckWillVouchFor) {
  Sender unreliable(true, QpType::uc);
  EXPECT_EQ(unreliable.write(unreliable.region.sge(0, 1024)), 0U);

  Sender sender(true);
  EXPECT_EQ(sender.write(sender.region.sge(0, 1024)), 1U);
  for (Time now{}; now != never;) now = sender.node.engine.poll(now);
  EXPECT_GT(sender.node.counters().retransmitted_packets, 0U);
  EXPECT_EQ(sender.node.counters().zero_copy_packets, 1U);
}

TEST(ZeroCopy, CopiesWhileACaptureNeedsWholeFrames) {
  Sender sender(true);
  sender.tap.set_observer([](Bytes, Direction, Time) {});
  EXPECT_EQ(sender.write(sender.region.sge(0, 1024)), 0U);
}

TEST(ZeroCopy, DeregistrationReleasesTheMappingAndRevokesTheKey) {
  Sender sender(true);
  EXPECT_EQ(sender.link->mapping.use_count(), 2);
  sender.region.deregister();
  EXPECT_EQ(sender.link->mapping.use_count(), 1);
  EXPECT_EQ(sender.write(sender.region.sge(0, 1024)), 0U);
  EXPECT_EQ(sender.node.completions().at(0).status, Status::local_protection_error);
}

}  // namespace
}  // namespace uroce::test

#include <gmock/gmock.h>

#include <numeric>

#include <uroce/link/hand_off_link.hpp>

#include "support/node.hpp"
#include "support/scripted_link.hpp"

namespace uroce::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using Psns = std::vector<std::uint32_t>;

/// Three lcores: QP numbers that end in binary 00 and 11 are the first's.
struct HandOff : testing::Test {
  HandOff() {
    const auto rings = std::make_shared<HandOffRings>(3);
    for (std::size_t lcore = 0; lcore < 3; ++lcore) {
      auto queue = std::make_unique<ScriptedLink>();
      queues.push_back(queue.get());
      links.push_back(std::make_unique<HandOffLink>(std::move(queue), rings, lcore));
    }
  }

  void arrive(std::size_t queue, std::uint32_t qp, std::uint32_t psn, const Path& path = ipv4_path()) {
    queues[queue]->arriving.push_back(wire::make_frame(path, {.dest_qp = qp, .psn = Psn(psn)}, pattern(psn % 100)));
  }

  /// Polls once, and checks that each frame is intact.
  Psns receive(std::size_t lcore) {
    Psns psns;
    for (const Frame& frame : links[lcore]->receive(Time{})) {
      wire::Packet packet;
      EXPECT_FALSE(wire::parse_frame(frame.bytes(), packet));
      EXPECT_EQ(packet.icrc, packet.expected_icrc());
      psns.push_back(packet.headers.psn.value());
    }
    return psns;
  }

  std::vector<ScriptedLink*> queues;
  std::vector<std::unique_ptr<HandOffLink>> links;
};

TEST_F(HandOff, EachFrameReachesTheOwnerOfItsQpInEveryEncapsulation) {
  for (Path path : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)})
    for (const Vlan vlan : {Vlan{}, Vlan{100, 3}}) {
      path.vlan = vlan;
      for (std::uint32_t low = 0; low < 4; ++low) arrive(1, 0xABCD00 + low, low, path);
      EXPECT_THAT(receive(1), ElementsAre(1));
      EXPECT_THAT(receive(0), ElementsAre(0, 3));
      EXPECT_THAT(receive(2), ElementsAre(2));
    }
  EXPECT_EQ(links[1]->losses().handed_off, 18U);
}

TEST_F(HandOff, ControlFramesAndScrapsStayWhereTheyArrive) {
  arrive(2, wire::cm_qp, 0);
  arrive(2, 0x100, 0);
  const ByteVector whole = queues[2]->arriving.back();
  queues[2]->arriving.back()[37] ^= 1;  // another UDP port
  for (std::size_t size = 0; size < 54; size += 3) queues[2]->arriving.emplace_back(whole.data(), &whole[size]);
  EXPECT_EQ(links[2]->receive(Time{}).size(), 20U);
  EXPECT_EQ(links[2]->losses().handed_off, 0U);
}

TEST_F(HandOff, AFullRingHoldsTheQueueBackAndLosesNothing) {
  Psns sent(3 * HandOffRings::ring_frames);
  std::iota(sent.begin(), sent.end(), 0);
  for (const std::uint32_t psn : sent) {
    arrive(0, 0x101, psn);
    arrive(1, 0x100, psn);
  }
  for (int poll = 0; poll < 20; ++poll) EXPECT_THAT(receive(0), IsEmpty());
  EXPECT_EQ(queues[0]->arriving.size(), 2 * HandOffRings::ring_frames - Link::max_burst);
  EXPECT_EQ(links[0]->deadline(), Time{});

  std::array<Psns, 2> got;
  for (int poll = 0; poll < 80; ++poll) std::ranges::copy(receive(poll % 2), std::back_inserter(got.at(poll % 2)));
  EXPECT_THAT(got, Each(sent));
  EXPECT_EQ(links[0]->deadline(), never);
}

TEST_F(HandOff, ABusyQueueDoesNotStarveTheRings) {
  for (std::size_t i = 0; i < Link::max_burst; ++i) {
    arrive(0, 0x100, 0);
    arrive(1, 0x100, 1);
  }
  receive(1);
  for (int poll = 0; poll < 2; ++poll) {
    const Psns burst = receive(0);
    EXPECT_EQ(burst.size(), Link::max_burst);
    EXPECT_EQ(std::ranges::count(burst, 1), Link::max_burst / 2);
  }
}

TEST_F(HandOff, MulticastReachesEveryLcoreThatHasJoined) {
  Path path = ipv4_path();
  path.destination = IpAddress::parse("239.1.2.3");
  path.destination_mac = path.destination.multicast_mac();
  arrive(1, wire::multicast_qp, 7, path);
  EXPECT_THAT(receive(1), ElementsAre(7));  // nobody has, so it is dropped there, once

  for (const std::size_t lcore : {0, 2}) links[lcore]->accept_multicast(path.destination_mac);
  arrive(0, wire::multicast_qp, 8, path);
  EXPECT_THAT(receive(0), ElementsAre(8));
  EXPECT_THAT(receive(1), IsEmpty());
  EXPECT_THAT(receive(2), ElementsAre(8));
  EXPECT_THAT(queues[2]->groups, ElementsAre(path.destination_mac));
}

}  // namespace
}  // namespace uroce::test

#include <map>
#include <numeric>

#include <uroce/link/impaired_link.hpp>
#include <uroce/link/simulated_link.hpp>
#include <uroce/link/tap_link.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;

struct Delivery {
  std::vector<Buffer> frames;
  Time first = never;
  Time last{};
};

std::vector<Buffer> numbered_frames(std::size_t count, const Path& path = ipv4_path()) {
  std::vector<Buffer> frames(count);
  for (std::size_t i = 0; i < count; ++i)
    frames[i] = wire::make_frame(path, {.opcode = wire::op::send_only, .psn = Psn(i)});
  return frames;
}

/// Sends as fast as the link allows, in virtual time, waking only at the links' deadlines.
Delivery carry(Link& from, Link& to, std::span<const Buffer> frames) {
  Delivery delivery;
  for (Time now{}; now != never; now = std::max(now, std::min(from.deadline(), to.deadline()))) {
    from.receive(now);
    while (!frames.empty()) {
      const std::span<Frame> buffers = from.reserve(now);
      const std::size_t count = std::min(buffers.size(), frames.size());
      if (count == 0) break;
      for (std::size_t i = 0; i < count; ++i)
        buffers[i].size = std::ranges::copy(frames[i], buffers[i].data).out - buffers[i].data;
      from.send(count, now);
      frames = frames.subspan(count);
    }
    for (const Frame& frame : to.receive(now)) {
      delivery.frames.push_back(copy_of(frame.bytes()));
      delivery.first = std::min(delivery.first, now);
      delivery.last = now;
    }
  }
  EXPECT_TRUE(frames.empty()) << "a full link named no time at which to try again";
  return delivery;
}

TEST(SimulatedLinks, AFrameTakesItsWireTimeAndTheCablesDelay) {
  const auto [near, far] = SimulatedLink::make_pair({.bits_per_second = 1e9, .delay = 5us});
  const std::vector<Buffer> frames{counting_bytes(101)};
  const Delivery delivery = carry(*near, *far, frames);
  EXPECT_EQ(delivery.frames, frames);
  EXPECT_EQ(delivery.first, 6us);  // with preamble, FCS and gap it is 1000 bits
}

TEST(LossyLinks, LoseTheSameFramesAsAnImpairedLinkInBothDirections) {
  const std::vector<Buffer> frames = numbered_frames(1000);
  const Impairment impairment{.loss = 0.1, .seed = 5};
  for (const bool outbound : {true, false}) {
    const auto survivors = [&](const auto& wrap) {
      auto [near, far] = SimulatedLink::make_pair();
      const std::unique_ptr<Link> lossy = wrap(std::move(near));
      return (outbound ? carry(*lossy, *far, frames) : carry(*far, *lossy, frames)).frames;
    };
    const auto kept = survivors([&](auto link) { return impaired(std::move(link), impairment); });
    EXPECT_NEAR(kept.size(), 900, 40);
    EXPECT_EQ(kept, survivors([&](auto link) { return std::make_unique<ImpairedLink>(std::move(link), impairment); }));
  }
}

TEST(SimulatedLinks, FractionsOfANanosecondAddUp) {
  const auto [near, far] = SimulatedLink::make_pair({.bits_per_second = 400e9, .delay = {}});
  const std::vector<Buffer> frames = numbered_frames(1001);
  const Delivery delivery = carry(*near, *far, frames);
  EXPECT_EQ(delivery.frames, frames);
  EXPECT_EQ(delivery.last, 1681ns);  // 1.68 ns each
}

TEST(SimulatedLinks, CountWhatAFullCableLoses) {
  const auto [near, far] = SimulatedLink::make_pair({.delay = 1s});
  const Delivery delivery = carry(*near, *far, std::vector(9000, counting_bytes(60)));
  EXPECT_GT(near->losses().tx_discarded, 0U);
  EXPECT_EQ(delivery.frames.size() + near->losses().tx_discarded, 9000U);
}

TEST(TapLinks, ShowEachFrameWithItsDirection) {
  auto [near, far] = SimulatedLink::make_pair();
  std::map<Direction, std::vector<Buffer>> seen;
  const auto observe = [&](Bytes frame, Direction direction, Time) { seen[direction].push_back(copy_of(frame)); };
  TapLink sender(std::move(near), observe);
  TapLink receiver(std::move(far), observe);
  const std::vector<Buffer> frames = numbered_frames(50);
  EXPECT_EQ(carry(sender, receiver, frames).frames, frames);
  EXPECT_EQ(seen[Direction::sent], frames);
  EXPECT_EQ(seen[Direction::received], frames);
}

/// Each test runs on the frames that the impaired link sends, and on those that it receives.
class ImpairedLinks : public testing::TestWithParam<Direction> {
 protected:
  Delivery through(std::string_view impairment, const ImpairedLink::Aim& aim = {}) {
    auto [near, far] = SimulatedLink::make_pair();
    ImpairedLink link(std::move(near), Impairment::parse(impairment), aim);
    Delivery delivery = GetParam() == Direction::sent ? carry(link, *far, sent) : carry(*far, link, sent);
    losses = link.losses();
    return delivery;
  }

  std::vector<Buffer> sent = numbered_frames(1000);
  LinkLosses losses;
};

INSTANTIATE_TEST_SUITE_P(BothWays, ImpairedLinks, testing::Values(Direction::sent, Direction::received),
                         [](const auto& test) { return test.param == Direction::sent ? "sent" : "received"; });

std::vector<int> psns_of(const std::vector<Buffer>& frames) {
  std::vector<int> psns(frames.size());
  std::ranges::transform(frames, psns.begin(), [](const Buffer& frame) { return parsed(frame).headers.psn.value(); });
  return psns;
}

TEST_P(ImpairedLinks, ChangeNothingUnlessAsked) { EXPECT_EQ(through("").frames, sent); }

TEST_P(ImpairedLinks, RepeatTheirFaultsForASeed) {
  const std::string faults = "loss=0.1,duplicate=0.1,reorder=0.1,corrupt=0.1,ce=0.1,delay=3us";
  EXPECT_EQ(through(faults + ",seed=5").frames, through(faults + ",seed=5").frames);
  EXPECT_NE(through(faults + ",seed=5").frames, through(faults + ",seed=6").frames);
}

TEST_P(ImpairedLinks, LoseTheirShare) {
  const std::vector<int> psns = psns_of(through("loss=0.2").frames);
  EXPECT_NEAR(psns.size(), 800, 50);
  EXPECT_TRUE(std::ranges::includes(psns_of(sent), psns));
  EXPECT_TRUE(through("loss=1").frames.empty());
}

TEST_P(ImpairedLinks, DuplicateTheirShare) {
  std::vector<Buffer> frames = through("duplicate=0.2").frames;
  EXPECT_NEAR(frames.size(), 1200, 50);
  frames.erase(std::ranges::unique(frames).begin(), frames.end());
  EXPECT_EQ(frames, sent);
}

TEST_P(ImpairedLinks, ReorderByAtMostThreePlacesAndLoseNothing) {
  for (const char* impairment : {"reorder=0.2", "reorder=1"}) {
    std::vector<int> psns = psns_of(through(impairment).frames);
    EXPECT_FALSE(std::ranges::is_sorted(psns));
    for (int place = 0; const int psn : psns) EXPECT_NEAR(psn, place++, 3);
    std::ranges::sort(psns);
    EXPECT_EQ(psns, psns_of(sent));
  }
}

TEST_P(ImpairedLinks, ReleaseAHeldFrameThatNothingOvertakes) {
  sent.resize(1);
  EXPECT_EQ(through("reorder=1").frames, sent);
}

TEST_P(ImpairedLinks, CorruptOneBit) {
  const std::vector<Buffer> frames = through("corrupt=1").frames;
  ASSERT_EQ(frames.size(), sent.size());
  const auto flipped = [](unsigned a, unsigned b) { return std::popcount(a ^ b); };
  for (std::size_t i = 0; i < sent.size(); ++i)
    EXPECT_EQ(std::inner_product(sent[i].begin(), sent[i].end(), frames[i].begin(), 0, std::plus(), flipped), 1);
}

TEST_P(ImpairedLinks, MarkCongestionAsASwitchWould) {
  for (Path path : every_path()) {
    sent = numbered_frames(2, path);
    path.traffic_class |= wire::ecn_congested;
    EXPECT_EQ(through("ce=1").frames, numbered_frames(2, path));
  }
  sent = {counting_bytes(60)};  // not RoCE
  EXPECT_EQ(through("ce=1").frames, sent);
}

TEST_P(ImpairedLinks, DelayEveryFrameAlike) {
  const Delivery prompt = through("");
  const Delivery late = through("delay=2ms");
  EXPECT_EQ(late.frames, sent);
  EXPECT_EQ(late.first, prompt.first + 2ms);
  EXPECT_EQ(late.last, prompt.last + 2ms);
}

TEST_P(ImpairedLinks, AccountForEveryFrameWhenADelayOverfillsThem) {
  sent.assign(17000, sent.front());
  const std::size_t delivered = through("delay=1s").frames.size();
  EXPECT_EQ(delivered + losses.rx_missed, sent.size());
  EXPECT_EQ(losses.rx_missed > 0, GetParam() == Direction::received);  // a sender is held back instead
}

TEST_P(ImpairedLinks, LoseTheFrameThatIsAimedAt) {
  const Delivery delivery = through("", [](Bytes frame, Direction direction) {
    return direction == GetParam() && parsed(frame).headers.psn == Psn(7);
  });
  sent.erase(sent.begin() + 7);
  EXPECT_EQ(delivery.frames, sent);
}

}  // namespace
}  // namespace uroce::test

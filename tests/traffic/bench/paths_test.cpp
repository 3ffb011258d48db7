// Transfers over several ports: which paths there are, and how work moves from one that fails.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include <uroce/bench_runner/shares.hpp>
#include <uroce/flows/copy.hpp>
#include <uroce/flows/port_pairs.hpp>
#include <uroce/ports/path_set.hpp>
#include <uroce/provider/native_provider.hpp>

#include "support/lan.hpp"

namespace uroce::flows {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<IpAddress> addresses_in(const std::vector<std::string>& texts) {
  std::vector<IpAddress> addresses(texts.size());
  std::ranges::transform(texts, addresses.begin(), IpAddress::parse);
  return addresses;
}

std::vector<PortPair> pairs_of(const std::vector<std::string>& own, const std::vector<std::string>& peers) {
  std::vector<std::vector<Subnet>> subnets(own.size());
  std::ranges::transform(own, subnets.begin(),
                         [](const std::string& text) { return std::vector{Subnet::parse(text)}; });
  return pair_ports(subnets, addresses_in(peers));
}

TEST(PortPairs, AreInOrderOnOneSubnetAndWhereAllAreRouted) {
  EXPECT_THAT(pairs_of({"192.0.2.2/24", "192.0.2.12/24"}, {"192.0.2.1", "192.0.2.11"}),
              ElementsAre(PortPair{0, 0, true}, PortPair{1, 1, true}));
  EXPECT_THAT(pairs_of({"192.0.2.2/25", "192.0.2.130/25"}, {"198.51.100.1", "198.51.100.129"}),
              ElementsAre(PortPair{0, 0, false}, PortPair{1, 1, false}));
}

TEST(PortPairs, FollowTheSubnetsWhateverTheOrder) {
  EXPECT_THAT(pairs_of({"192.0.2.2/24", "198.51.100.2/24"}, {"198.51.100.1", "192.0.2.1"}),
              ElementsAre(PortPair{0, 1, true}, PortPair{1, 0, true}));
}

TEST(PortPairs, UseEveryPortOfTheEndThatHasMore) {
  EXPECT_THAT(pairs_of({"192.0.2.2/24"}, {"192.0.2.1", "192.0.2.11"}),
              ElementsAre(PortPair{0, 0, true}, PortPair{0, 1, true}));
  EXPECT_THAT(pairs_of({"192.0.2.2/24", "198.51.100.2/24"}, {"192.0.2.1"}),
              ElementsAre(PortPair{0, 0, true}, PortPair{1, 0, false}));
}

TEST(PathSet, GivesEachLcoreAndEachPathAShareAndFailsOnlyWithTheLastPath) {
  std::vector<std::string> notes;
  const std::vector<ports::LocalPort> own{{.name = "a", .lcores = 3}};
  ports::PathSet paths(own, addresses_in({"192.0.2.1", "192.0.2.11"}),
                       [&](std::string_view note) { notes.emplace_back(note); });
  using testing::FieldsAre;
  EXPECT_THAT(paths.shares(), ElementsAre(FieldsAre(0, 0), FieldsAre(1, 1), FieldsAre(2, 0)));
  paths.lose(0, "silence");
  paths.lose(0, "the same, seen by another lcore");
  EXPECT_THAT(notes, ElementsAre("going on without a to 192.0.2.1: silence"));
  EXPECT_THAT([&] { paths.lose(1, "refused"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a to 192.0.2.1: silence. a to 192.0.2.11: refused")));
}

TEST(BenchShare, ThatIsHandedOverHasWhatIsLeftOfItsCountAndTime) {
  const bench::BenchPlan share{.flow = {.start = 1s, .load = {.qps = 4, .count = 100, .end = 5s}}};
  const bench::BenchPlan rest = bench::rest_of(share, 43, 2s).value_or(share);
  EXPECT_EQ(rest.load().count, 90);
  EXPECT_EQ(rest.load().end, 3s);
  EXPECT_EQ(rest.flow.start, 0s);
  EXPECT_FALSE(bench::rest_of(share, 400, 2s));
  EXPECT_FALSE(bench::rest_of(share, 0, 5s));
}

class SharedCopy : public testing::Test {
 protected:
  static constexpr RegionOffer offer{
      .access = Access::remote_read | Access::remote_write | Access::flush_persistent, .size = 9'000'001, .daemon = 7};

  void open(Copy& copy) {
    copy.memory(provider_);
    copy.admit(offer);
  }

  /// Three QPs claim and complete pieces in a random order, and now and then one fails.
  static void run(Copy& copy, std::vector<std::uint8_t>& region, std::mt19937& random) {
    std::array<std::deque<Copy::Piece>, 3> qps;
    int flushes = 0;
    bool has_begun = copy.request().opcode != Opcode::write;
    while (!copy.progress().is_done) {
      std::deque<Copy::Piece>& outstanding = qps.at(random() % qps.size());
      if (const auto action = random() % 20; action == 0) {
        for (const Copy::Piece& piece : std::exchange(outstanding, {})) copy.give_back(piece);
      } else if (action < 12 && outstanding.size() < Copy::pieces_per_qp) {
        if (const auto piece = copy.claim()) outstanding.push_back(*piece);
        EXPECT_TRUE(has_begun || outstanding.empty() || outstanding.back().kind == Copy::Piece::Kind::begin_notice);
      } else if (!outstanding.empty()) {
        const Copy::Piece piece = outstanding.front();
        outstanding.pop_front();
        flushes += piece.kind == Copy::Piece::Kind::flush ? 1 : 0;
        has_begun = true;
        EXPECT_TRUE(piece.kind < Copy::Piece::Kind::end_notice || copy.progress().completed_bytes == region.size());
        execute(copy.request().opcode, piece, region);
        copy.complete(piece);
      }
    }
    EXPECT_EQ(flushes, copy.request().opcode == Opcode::write ? 1 : 0);
  }

 private:
  static void execute(Opcode opcode, const Copy::Piece& piece, std::vector<std::uint8_t>& region) {
    const MutableBytes remote = std::span(region).subspan(piece.position, piece.bytes.size());
    opcode == Opcode::write ? std::ranges::copy(piece.bytes, remote.begin())
                            : std::ranges::copy(remote, piece.bytes.begin());
  }

  test::Lan lan_;
  provider::NativeProvider provider_{lan_.add_host({"192.0.2.2/24"}).device};
};

TEST_F(SharedCopy, MovesEveryByteOnceWhicheverQpsFail) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::uint8_t> file(offer.size);
    for (std::size_t at = 0; at < file.size(); at += 997) file[at] = random();
    std::vector<std::uint8_t> region(offer.size);
    Bytes unread = file;
    // Both ends are like pipes, which move a part of what is asked, or nothing.
    const auto read = [&](MutableBytes piece) -> std::optional<std::size_t> {
      if (unread.empty()) return std::nullopt;
      const std::size_t count = std::min({piece.size(), unread.size(), random() % 3 * 200'000});
      std::ranges::copy(unread.first(count), piece.begin());
      unread = unread.subspan(count);
      return count;
    };
    const auto length = seed % 2 == 0 ? std::optional(file.size()) : std::nullopt;
    Copy put({.region = "r", .length = length, .exchange = read}, 3);
    open(put);
    run(put, region, random);
    EXPECT_TRUE(region == file);

    std::vector<std::uint8_t> fetched;
    const auto write = [&](MutableBytes piece) {
      piece = piece.first(std::min(piece.size(), random() % 3 * 200'000));
      fetched.insert(fetched.end(), piece.begin(), piece.end());
      return piece.size();
    };
    Copy get({.opcode = Opcode::read, .region = "r", .exchange = write}, 3);
    open(get);
    run(get, region, random);
    EXPECT_TRUE(fetched == file);
  }
}

TEST_F(SharedCopy, FailsWholeIfAPathLeadsToAnotherDaemon) {
  Copy copy({.region = "r", .length = 1}, 2);
  open(copy);
  copy.admit(offer);
  RegionOffer other = offer;
  other.daemon = 8;
  EXPECT_THAT([&] { copy.admit(other); }, ThrowsMessage<std::runtime_error>(HasSubstr("one daemon")));
  EXPECT_FALSE(copy.can_go_on());
  EXPECT_FALSE(copy.claim());
}

TEST_F(SharedCopy, NeverSendsAnImmediateTwice) {
  Copy copy({.region = "r", .length = 100, .immediate = 1}, 2);
  open(copy);
  copy.complete(copy.claim().value_or(Copy::Piece{}));  // the notice
  copy.give_back(copy.claim().value_or(Copy::Piece{}));
  EXPECT_FALSE(copy.can_go_on());
  EXPECT_FALSE(copy.claim());
}

}  // namespace
}  // namespace uroce::flows

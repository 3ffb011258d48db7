// The fast path must give what the general path gives: the same frames, completions, counters and memory.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "support/node.hpp"
#include "support/random.hpp"
#include "support/scripted_link.hpp"

namespace uroce::test {
namespace {

/// Two ends with random work, and a wire that now and then loses, repeats or changes a frame.
class SeededExchange {
 public:
  SeededExchange(std::uint64_t seed, bool uses_fast_path) : random_(seed) {
    QpAttributes attributes = usual_attributes();
    attributes.path = random_.one_in(3) ? ipv6_path() : ipv4_path();
    attributes.path.vlan.id = random_.one_in(3) ? 100 : 0;
    attributes.path_mtu = random_.pick({256U, 1024U});
    attributes.send_psn = attributes.receive_psn = Psn(random_.one_in(2) ? 0xFFFFC0 : 0);
    attributes.recovery = random_.one_in(4) ? Recovery::selective : Recovery::go_back_n;
    attributes.dest_qp = qp_number;
    const QpType type = random_.one_in(6) ? QpType::uc : QpType::rc;
    counts_ip_ids_ = attributes.path.source.is_v4() && random_.one_in(3);
    for (auto& end : ends_) {
      end = std::make_unique<End>(attributes, type, uses_fast_path);
      attributes.path = reversed(attributes.path);
    }
  }

  std::vector<std::string> run() {
    for (int round = 0; round < 24; ++round) {
      const std::size_t turn = round % 2;
      End& end = *ends_.at(turn);
      End& peer = *ends_.at(1 - turn);
      post_receives(peer);
      post_sends(end, peer);
      for (int polls = random_.between(1, 3); polls > 0; --polls) end.node.engine.poll(now_);
      for (ByteVector& frame : std::exchange(end.link.sent, {})) carry(std::move(frame), peer);
      note_state(end);
      now_ += std::chrono::microseconds(random_.one_in(6) ? 5000 : 1);
    }
    for (const auto& end : ends_) trace_.emplace_back(end->region.bytes().begin(), end->region.bytes().end());
    return std::move(trace_);
  }

  std::size_t successes() const { return successes_; }

 private:
  static constexpr std::uint32_t qp_number = 0x11;
  static constexpr std::uint32_t region_bytes = 1 << 15;

  struct End {
    End(const QpAttributes& attributes, QpType type, bool uses_fast_path)
        : link(attributes.path.source_mac),
          node(link, attributes.path),
          region(node.keys(), node.domain, region_bytes, Region::every_access, {.address = 0x10000}),
          qp(node.create_qp(qp_number, type)) {
      node.environment().uses_fast_path = uses_fast_path;
      region.write(0, pattern(region_bytes, link.address.bytes.back()));
      node.bring_up(qp, attributes);
    }

    struct AddressedLink : ScriptedLink {
      explicit AddressedLink(const MacAddress& own) { address = own; }
    } link;
    Node node;
    Region region;
    Qp& qp;
  };

  std::uint32_t random_offset(std::uint32_t length) {
    // Rarely just past the region's end.
    return random_.one_in(1500) ? region_bytes - length + 1 : random_.between(0, region_bytes - length);
  }

  void post_receives(End& end) {
    for (std::uint32_t count = random_.between(0, 60); count > 0; --count) {
      const std::uint32_t length = random_.one_in(500) ? 4 : 6000;
      const std::array halves{end.region.sge(random_offset(2), 2), end.region.sge(random_offset(length), length)};
      end.qp.post(ReceiveRequest{++ids_, random_.one_in(20) ? SgeList(halves) : SgeList(halves[1])});
    }
  }

  void post_sends(End& end, End& peer) {
    using enum Opcode;
    std::vector<SendRequest> requests(random_.between(1, 40));
    Opcode opcode = write;
    std::uint32_t length = 8;
    bool is_inline = false;
    for (SendRequest& request : requests) {
      if (&request == requests.data() || random_.one_in(12)) {
        opcode = random_.pick({write, write, write, send, send, write_with_immediate, send_with_immediate, read});
        length = random_.pick({0U, 1U, 7U, 8U, 8U, 8U, 16U, 17U, 64U, 150U, 255U, 256U, 301U, 1024U, 5555U});
        is_inline = opcode != read && length <= 256 && random_.one_in(3);
      }
      request = {.id = ++ids_,
                 .opcode = opcode,
                 .remote = peer.region.remote(random_offset(length)),
                 .signaled = random_.one_in(4),
                 .fenced = random_.one_in(60),
                 .solicited = random_.one_in(30),
                 .immediate = random_.any()};
      if (random_.one_in(3000)) ++request.remote.rkey;
      if (is_inline)
        request.inline_data = end.region.bytes().subspan(random_.between(0, 999), length);
      else
        request.local = end.region.sge(random_offset(length), length);
    }
    trace_.emplace_back(describe(end.node.engine.post_all(end.qp, requests)));
  }

  /// Makes the checksums right, so that a change gets past them.
  static void reseal(ByteVector& frame, std::size_t network, std::size_t icrc, wire::Encapsulation encapsulation) {
    if (encapsulation == wire::Encapsulation::ipv4) wire::update_ipv4_checksum(&frame[network]);
    wire::store_icrc(&frame[icrc], wire::compute_icrc({&frame[network], &frame[icrc]}, encapsulation));
  }

  void carry(ByteVector frame, End& to) {
    trace_.emplace_back(frame.begin(), frame.end());
    wire::Packet packet;
    ASSERT_FALSE(wire::parse_frame(frame, packet));
    ASSERT_EQ(packet.icrc, packet.expected_icrc());
    const std::size_t network = packet.covered.data() - frame.data();
    const auto change_a_bit = [&] {
      frame[random_.between(0, std::min<std::size_t>(frame.size(), 100) - 1)] ^= 1 << random_.between(0, 7);
    };
    if (counts_ip_ids_) store_be16(&frame[network + 4], ++ip_id_);
    if (random_.one_in(100)) change_a_bit();
    reseal(frame, network, network + packet.covered.size(), packet.encapsulation);
    if (random_.one_in(200)) change_a_bit();
    if (random_.one_in(1000)) frame.resize(random_.between(0, frame.size()));
    if (random_.one_in(400)) to.link.arriving.push_back(frame);
    if (!random_.one_in(400)) to.link.arriving.push_back(std::move(frame));
  }

  void note_state(End& end) {
    for (const Completion& each : end.node.completions()) {
      successes_ += each.ok() ? 1 : 0;
      trace_.push_back(fmt::format("{} {} {} {} {} {} {} {} {}", each.id, describe(each.status),
                                   static_cast<int>(each.opcode), each.byte_length, each.has_immediate, each.immediate,
                                   each.written.address, each.requests, each.solicited));
    }
    std::vector<std::uint64_t> counts(end.node.counters().drops.begin(), end.node.counters().drops.end());
    end.node.counters().for_each([&](auto, auto, std::uint64_t value) { counts.push_back(value); });
    trace_.push_back(fmt::format("{} {} {}", counts, end.qp.arrived_bytes(), name_of(end.qp.state())));
    for (auto& drops = end.node.environment().recent_drops; !drops.empty(); drops.pop())
      if (drops.front().has_bth) trace_.push_back(drops.front().to_string());
  }

  Random random_;
  std::array<std::unique_ptr<End>, 2> ends_;
  std::vector<std::string> trace_;
  Time now_ = std::chrono::seconds(1);
  std::uint64_t ids_ = 0;
  std::size_t successes_ = 0;
  bool counts_ip_ids_ = false;
  std::uint16_t ip_id_ = 0;
};

void compare_paths(std::uint64_t seeds) {
  std::size_t successes = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    SeededExchange exchange(seed, true);
    const std::vector<std::string> fast = exchange.run();
    const std::vector<std::string> general = SeededExchange(seed, false).run();
    const auto [ours, theirs] = std::ranges::mismatch(fast, general);
    ASSERT_EQ(ours == fast.end(), theirs == general.end()) << "seed " << seed;
    if (ours != fast.end()) {
      ASSERT_EQ(*ours, *theirs) << "seed " << seed << ", step " << ours - fast.begin();
    }
    successes += exchange.successes();
  }
  EXPECT_GT(successes, 50 * seeds);
}

TEST(FastPath, GivesWhatTheGeneralPathGives) { compare_paths(100); }
TEST(FastPath, FullGivesWhatTheGeneralPathGives) { compare_paths(1500); }

}  // namespace
}  // namespace uroce::test

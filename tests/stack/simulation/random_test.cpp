// Random traffic over a bad network, checked against the model in flow.hpp. Each seed is one run.
//   UROCE_SEED      the first seed (1)
//   UROCE_PACKETS   runs are added until this many frames have been sent (150,000; with UROCE_FULL_TESTS=1, 5 million)

#include <gtest/gtest.h>

#include <list>

#include "connection.hpp"
#include "flawed_captures.hpp"
#include "support/environment.hpp"

namespace uroce::test {
namespace {

using std::chrono::microseconds;

PairSettings random_network(Random& random, ImpairedLink::Aim tap) {
  PairSettings settings{.path = random.pick({ipv4_path(), ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)}),
                        .engine = {.qp_window_bytes = random.pick({1U, 16U << 10, 128U << 10, 1U << 20}),
                                   .link_window_bytes = random.pick({1U, 32U << 10, 2U << 20, 2U << 20}),
                                   .reorder_buffer_bytes = random.pick({0U, 32U << 10, 64U << 20, 64U << 20})},
                        .cable = {.bits_per_second = random.pick({10e9, 100e9})},
                        .impairment = Impairment{.loss = random.pick({0.0, 0.001, 0.005, 0.02, 0.02, 0.15}),
                                                 .duplicate = random.pick({0.0, 0.01, 0.1}),
                                                 .reorder = random.pick({0.0, 0.01, 0.1}),
                                                 .corrupt = random.pick({0.0, 0.005}),
                                                 .ce = random.pick({0.0, 0.05}),
                                                 .delay = microseconds(random.pick({0, 0, 20})),
                                                 .seed = random.any()},
                        .aim = std::move(tap)};
  if (random.one_in(4)) settings.path.vlan = {100, 3};
  return settings;
}

/// Patient enough that only a dead peer or very heavy loss spends its retries.
QpAttributes random_attributes(Random& random) {
  QpAttributes attributes = usual_attributes();
  attributes.path_mtu = 256 << random.between(0, 4);
  for (Psn* psn : {&attributes.send_psn, &attributes.receive_psn})
    *psn = Psn(random.one_in(2) ? random.any() : -random.between(0, 200));
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = random.pick({1, 2, 3, 16});
  attributes.min_rnr_timer = random.between(1, 10);
  attributes.timeout = 13;
  attributes.adaptive_retransmit = random.one_in(2);
  attributes.recovery = random.pick({Recovery::go_back_n, Recovery::selective});
  attributes.rate_limit = random.pick({0.0, 0.0, 0.0, 2e9});
  return attributes;
}

/// A connection, and the application that uses it.
struct User {
  User(NodePair& nodes, std::uint32_t number, const QpAttributes& attributes, Random& random)
      : connection(nodes, number, attributes, random, random.pick({64, 1500, 6000, 20000})),
        requests_left(random.between(1, 400)),
        depth(random.between(1, Flow::depth - 1)),
        receiver_sloth(random.pick({1, 1, 4, 32})),
        tears_down(random.one_in(3)) {}

  Connection connection;
  std::uint32_t requests_left;
  std::uint32_t depth;
  std::uint32_t receiver_sloth;
  bool tears_down;
  bool stopped = false;
};

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed, ImpairedLink::Aim tap = {})
      : random_(seed), network_(random_network(random_, std::move(tap))), nodes_(network_) {}

  NodePair& run() {
    const std::uint32_t at_once = random_.between(1, 6);
    std::uint32_t to_come = at_once + random_.between(0, 4);
    while (to_come > 0 || !users_.empty()) {
      for (; to_come > 0 && users_.size() < at_once; --to_come) add_user();
      for (User& user : users_) act(user);
      const Time next = nodes_.poll();
      take_completions_and_events();
      users_.remove_if([this](User& user) { return finish_if_done(user); });
      advance_clock(next);
    }
    nodes_.settle();
    for (Node* node : {&nodes_.a, &nodes_.b})
      require(node->engine.qp_count() == 0 && node->keys().size() == 0 && node->cq->empty(), "nothing is left behind");
    return nodes_;
  }

 private:
  void add_user() {
    QpAttributes attributes = random_attributes(random_);
    const bool impatient = random_.one_in(5);
    if (impatient) {
      attributes.timeout = random_.between(1, 6);
      attributes.retry_count = random_.between(0, 7);
      attributes.rnr_retry = random_.between(0, 7);
    }
    User& user = users_.emplace_back(nodes_, next_number_ += 2, attributes, random_);
    if (impatient || network_.impairment.value_or(Impairment{}).loss > 0.1) user.connection.allow_failure();
  }

  void act(User& user) {
    Connection& connection = user.connection;
    for (const int side : {0, 1}) {
      Flow& flow = connection.flow_from(side);
      if (flow.has_pending_flush() && random_.one_in(4)) flow.finish_a_flush();
      const Qp* receiver = connection.end(1 - side).qp;
      while (receiver != nullptr && receiver->state() != QpState::reset && flow.has_room_for_receive() &&
             random_.one_in(user.receiver_sloth))
        flow.post_receive();
      while (user.requests_left > 0 && flow.outstanding() < user.depth && !random_.one_in(8)) {
        post_random(flow, flow.outstanding() + 1 == user.depth || !random_.one_in(3));
        --user.requests_left;
      }
      End& end = connection.end(side);
      if (!user.stopped && end.qp->state() == QpState::rts && random_.one_in(500))
        end.node.engine.modify_qp(*end.qp, {.state = QpState::sqd});
    }
    if (!user.stopped && (user.requests_left == 0 || connection.failed())) stop(user);
  }

  void post_random(Flow& flow, bool signaled) {
    using enum Opcode;
    const Opcode opcode = random_.one_in(16) ? random_.pick({atomic_write, flush, flush, bind_window})
                                             : random_.pick({send, send_with_immediate, write, write_with_immediate,
                                                             read, read, compare_swap, fetch_add});
    std::uint32_t size = random_.between(0, flow.longest_message());
    if (random_.one_in(4)) size = std::min(size, (size & ~255U) + random_.between(0, 1));
    flow.post(opcode, size, signaled);
  }

  /// A last signaled request tells when those before it are done.
  void stop(User& user) {
    user.stopped = true;
    user.requests_left = 0;
    for (const int side : {0, 1}) user.connection.flow_from(side).post(Opcode::write, 0, true);
    take_completions_and_events();
    if (user.tears_down) tear_down(user.connection, random_.between(0, 1));
  }

  void tear_down(Connection& connection, int side) {
    connection.allow_failure();
    switch (random_.between(0, 3)) {
      case 0:
        connection.end(side).node.engine.modify_qp(*connection.end(side).qp, {.state = QpState::error});
        break;
      case 1:
        connection.reset(side);
        break;
      case 2:
        connection.destroy(side);
        break;
      default:
        connection.flow_from(side).revoke_target();
    }
  }

  void take_completions_and_events() {
    for (Node* node : {&nodes_.a, &nodes_.b}) {
      for (const Completion& completion : node->completions()) {
        const auto user = std::ranges::find_if(users_, [&](User& one) { return one.connection.owns(completion.qp); });
        require(user != users_.end(), "a destroyed QP completes nothing");
        user->connection.on_completion(completion);
        if (completion.ok()) idle_steps_ = 0;
      }
      for (const Event& event : std::exchange(node->environment().events, {})) {
        require(event.kind == EventKind::send_queue_drained || event.kind == EventKind::qp_access_error,
                "only draining and revoked keys raise events");
        Qp* qp = node->engine.find_qp(event.source);
        if (qp != nullptr && qp->state() == QpState::sqd) node->engine.modify_qp(*qp, {.state = QpState::rts});
      }
    }
  }

  bool finish_if_done(User& user) {
    if (!user.stopped || !user.connection.idle()) return false;
    user.connection.close();
    take_completions_and_events();
    user.connection.finish();
    idle_steps_ = 0;
    return true;
  }

  /// Sometimes the applications act before the engines are due, and sometimes the engines are polled late.
  void advance_clock(Time next) {
    require(++idle_steps_ < 100'000, "every request ends");
    const bool flushing = std::ranges::any_of(users_, [](User& user) {
      return user.connection.flow_from(0).has_pending_flush() || user.connection.flow_from(1).has_pending_flush();
    });
    if (next == never || flushing || random_.one_in(4)) next = std::min(next, nodes_.now + microseconds(2));
    nodes_.now = next + Duration(random_.one_in(4) ? random_.between(0, 10'000) : 0);
  }

  Random random_;
  PairSettings network_;
  NodePair nodes_;
  std::list<User> users_;
  std::uint32_t next_number_ = 0x10;
  std::uint32_t idle_steps_ = 0;
};

TEST(RandomTraffic, KeepsToTheModel) {
  const std::uint64_t first_seed = number_from_environment("UROCE_SEED", 1);
  const std::uint64_t wanted = number_from_environment("UROCE_PACKETS", full_tests() ? 5'000'000 : 150'000);
  std::uint64_t packets = 0;
  std::uint64_t retransmitted = 0;
  std::uint64_t rnr_naks = 0;
  std::uint64_t seed = first_seed;
  for (; packets < wanted; ++seed) {
    try {
      Simulation simulation(seed);
      NodePair& nodes = simulation.run();
      for (const Counters* counters : {&nodes.a.counters(), &nodes.b.counters()}) {
        packets += counters->tx_packets;
        retransmitted += counters->retransmitted_packets;
        rnr_naks += counters->rnr_nak_retry_err;
      }
    } catch (const std::exception& error) {
      FAIL() << error.what() << "; to repeat it: UROCE_SEED=" << seed << " UROCE_PACKETS=1";
    }
  }
  std::cout << "seeds " << first_seed << " to " << seed - 1 << ": " << packets << " packets, " << retransmitted
            << " of them retransmitted, " << rnr_naks << " RNR NAKs\n";
}

TEST(RandomTraffic, GivesTheAnalyserNoErrorHoweverItIsCaptured) {
  const std::uint64_t wanted = number_from_environment("UROCE_PACKETS", full_tests() ? 1'000'000 : 50'000);
  std::uint64_t packets = 0;
  for (std::uint64_t seed = number_from_environment("UROCE_SEED", 1); packets < wanted; ++seed) {
    try {
      FlawedCaptures captures(seed);
      Simulation(seed, [&](Bytes frame, Direction direction) {
        captures.add(frame, direction);
        return false;
      }).run();
      const analysis::Report report = captures.finish();
      ASSERT_EQ(report.roce_frames, report.frames);
      packets += report.frames;
    } catch (const std::exception& error) {
      FAIL() << error.what() << "; to repeat it: UROCE_SEED=" << seed << " UROCE_PACKETS=1";
    }
  }
}

}  // namespace
}  // namespace uroce::test

// One end of an exchange between all lcores of two hosts: host_peer serve|connect|fail LINK CPU...
//
// Each lcore's QP is connected to one on the peer's next lcore, so that over memif every frame arrives on a wrong
// queue. Both ends send some messages, each from a region of its own that is deregistered once the port is idle. The
// result is one line of JSON. With `fail`, the last lcore makes a mistake while the others wait for ever.
#include <fmt/format.h>

#include <uroce/host/host.hpp>

#include "locked_memory.hpp"

namespace uroce {
namespace {

using namespace std::chrono_literals;
using test::locked_kib;

constexpr std::uint16_t first_port = 7000;
constexpr std::size_t rounds = 3;
/// More frames than a hand-off ring holds, and a last one that needs a pad.
constexpr std::size_t message_bytes = (1 << 20) - 3;
constexpr Duration patience = 60s;
/// A lost frame is not sent again in time, so it fails the run.
const ConnectOptions no_retransmission{.timeout = 25, .adaptive_retransmit = false};

std::vector<std::uint8_t> message(std::size_t round, std::size_t to_lcore) {
  std::vector<std::uint8_t> bytes(message_bytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = (i + 7 * round + 31 * to_lcore) % 251;
  return bytes;
}

class End {
 public:
  End(Lcore& lcore, std::size_t lcores, bool serves)
      : lcore_(lcore), peer_lcore_((lcore.index() + (serves ? lcores - 1 : 1)) % lcores) {
    for (std::size_t round = 0; round < rounds; ++round)
      qp_.post_receive({.local = inbox_.slice(round * message_bytes, message_bytes)});
    if (serves) listener_.emplace(device(), first_port + lcore.index()).wait();
  }

  void exchange() {
    const Connection connection =
        listener_ ? listener_->next(patience).accept(qp_, no_retransmission)
                  : Connection(qp_, IpAddress::parse("192.0.2.1"), first_port + peer_lcore_, no_retransmission);
    connection.wait();
    for (std::size_t round = 0; round < rounds; ++round) {
      const MemoryRegion outbox(domain_, message_bytes);
      std::ranges::copy(message(round, peer_lcore_), outbox.bytes().begin());
      qp_.post_send({.opcode = Opcode::send, .local = outbox.whole()});
      sends_.wait(patience);
      if (!std::ranges::equal(inbox_.bytes().subspan(round * message_bytes, receives_.wait(patience).byte_length),
                              message(round, lcore_.index())))
        throw std::runtime_error("a message arrived changed");
      most_locked_kib = std::max(most_locked_kib, locked_kib());
      device().wait_until([] { return false; }, 30ms);
    }
    if (listener_) device().wait_until([&] { return connection.state() == ConnectionState::closed; }, patience);
  }

  std::uint64_t most_locked_kib = 0;

 private:
  Device& device() { return lcore_.device(); }

  Lcore& lcore_;
  std::size_t peer_lcore_;
  ProtectionDomain domain_{device()};
  CompletionQueue sends_{device()};
  CompletionQueue receives_{device()};
  QueuePair qp_{domain_, sends_, {.receive_cq = &receives_}};
  MemoryRegion inbox_{domain_, rounds* message_bytes};
  std::optional<Listener> listener_;
};

void exchange(Host& host, bool serves) {
  std::vector<std::unique_ptr<End>> ends(host.lcore_count());
  for (std::size_t i = 0; i < host.lcore_count(); ++i)
    ends[i] = std::make_unique<End>(host.lcore(i), host.lcore_count(), serves);
  fmt::print(stderr, "ready\n");
  const std::uint64_t locked_before = locked_kib();
  host.on_each_lcore([&](Lcore& lcore) { ends[lcore.index()]->exchange(); });

  Counters counters;
  LinkLosses losses;
  for (std::size_t i = 0; i < host.lcore_count(); ++i) {
    counters += host.lcore(i).device().counters();
    losses += host.lcore(i).link().losses();
  }
  fmt::print(R"({{"bytes": {}, "retransmitted": {}, "unknown_qp": {}, "zero_copy": {}, "handed_off": {}, )"
             R"("locked_kib": [{}, {}, {}]}}{})",
             rounds * message_bytes * host.lcore_count(), counters.retransmitted_packets,
             counters.dropped(Drop::unknown_qp), counters.zero_copy_packets, losses.handed_off, locked_before,
             ends.front()->most_locked_kib, locked_kib(), '\n');
}

void fail_on_last_lcore(Host& host) {
  host.on_each_lcore([&](Lcore& lcore) {
    const ProtectionDomain domain(lcore.device());
    const CompletionQueue cq(lcore.device());
    if (lcore.index() + 1 == host.lcore_count()) const QueuePair of_lcore_0(domain, cq, {.number = 0x100});
    lcore.run([](Time) { return never; }, [] { return false; });
  });
}

}  // namespace
}  // namespace uroce

int main(int argc, char** argv) try {
  using namespace uroce;
  if (argc < 4) throw std::invalid_argument("usage: host_peer serve|connect|fail LINK CPU...");
  const std::string_view role = argv[1];
  HostOptions options{.link = LinkSpec::parse(argv[2]),
                      .addresses = {Subnet::parse(role == "serve" ? "192.0.2.1/24" : "192.0.2.2/24")}};
  for (const char* cpu : std::span(argv + 3, argv + argc)) options.cpus.push_back(std::stoul(cpu));
  Host host(options);
  if (role == "fail")
    fail_on_last_lcore(host);
  else
    exchange(host, role == "serve");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// Verified traffic on all lcores of a port, while memory is deregistered: load_peer serve|load|outage LINK CPU...
//
// Each lcore of the client has three QPs. Two of them WRITE a pattern to the server and READ it back: the steady one
// from one region, and the other from a new region each round, which is deregistered while the steady one's frames are
// in the queue. The third has its own frames there when its region goes. With `outage`, the rounds go on until the link
// has gone down and come back. The result is one line of JSON.
#include <fmt/format.h>
#include <rte_ethdev.h>

#include <deque>
#include <thread>

#include <uroce/host/host.hpp>

#include "locked_memory.hpp"

namespace uroce {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t port = 7000;
constexpr std::size_t client_lcores = 4;
constexpr std::size_t qps_per_lcore = 3;
constexpr std::size_t rounds = 4;
constexpr std::size_t message_bytes = (64 << 10) - 3;
/// From this size on, a region has hugepages of its own.
constexpr std::size_t region_bytes = 64 << 10;
constexpr Duration patience = 60s;

void serve(Host& host) {
  const ProtectionDomain domain(host.device());
  const CompletionQueue cq(host.device());
  const MemoryRegion region(domain, client_lcores * qps_per_lcore * message_bytes,
                            Access::local_write | Access::remote_write | Access::remote_read);
  Listener listener(host.device(), port);
  listener.wait();
  fmt::print(stderr, "ready\n");
  std::deque<QueuePair> qps;
  std::vector<Connection> connections;
  while (connections.size() < client_lcores * qps_per_lcore) {
    std::array<std::uint8_t, sizeof(RemoteAddress)> place{};
    store(place.data(), region.remote() + connections.size() * message_bytes);
    connections.push_back(listener.next(patience).accept(qps.emplace_back(domain, cq), {.private_data = Bytes(place)}));
  }
  host.device().wait_until([] { return false; }, 3 * patience);
}

/// A QP, and its part of the server's memory.
class Channel {
 public:
  Channel(const ProtectionDomain& domain, const ConnectOptions& options)
      : cq_(domain.device()),
        qp_(domain, cq_),
        echo_(domain, message_bytes),
        connection_(qp_, IpAddress::parse("192.0.2.101"), port, options) {
    connection_.wait();
  }

  void start(const MemoryRegion& source, std::size_t seed) {
    for (std::size_t i = 0; i < message_bytes; ++i) source.bytes()[i] = (i + seed) % 251;
    const auto remote = load<RemoteAddress>(connection_.private_data().data());
    qp_.post_send(
        {.opcode = Opcode::write, .local = source.slice(0, message_bytes), .remote = remote, .signaled = false});
    qp_.post_send({.opcode = Opcode::read, .local = echo_.whole(), .remote = remote});
  }

  void verify(const MemoryRegion& source) {
    cq_.wait(patience);
    if (!std::ranges::equal(echo_.bytes(), source.bytes().first(message_bytes)))
      throw std::runtime_error("a message came back changed");
  }

 private:
  CompletionQueue cq_;
  QueuePair qp_;
  MemoryRegion echo_;
  Connection connection_;
};

void load_lcore(Lcore& lcore, bool outage, const std::atomic<bool>& came_back) {
  Device& device = lcore.device();
  const ProtectionDomain domain(device);
  // Without an outage, a lost frame is not sent again in time, so it fails the run.
  const ConnectOptions options{.timeout = static_cast<std::uint8_t>(outage ? 20 : 25), .adaptive_retransmit = false};
  Channel steady(domain, options);
  Channel changing(domain, options);
  std::optional<Channel> abandoned(std::in_place, domain, options);
  const MemoryRegion steady_source(domain, region_bytes);
  const auto await_frames_sent = [&] {
    const std::uint64_t before = device.counters().tx_packets;
    device.wait_until([&] { return device.counters().tx_packets != before; }, patience);
  };

  std::size_t seed = 64 * lcore.index();
  const auto run_round = [&] {
    std::optional<MemoryRegion> source(std::in_place, domain, region_bytes);
    changing.start(*source, ++seed);
    changing.verify(*source);
    if (abandoned) abandoned->start(*source, ++seed);
    steady.start(steady_source, ++seed);
    await_frames_sent();
    source.reset();
    abandoned.reset();
    steady.verify(steady_source);
  };

  for (std::size_t round = 0; round < rounds; ++round) run_round();
  if (!outage) return;
  fmt::print(stderr, "lcore {} is running\n", lcore.index());
  while (!came_back) run_round();
  for (std::size_t round = 0; round < rounds; ++round) run_round();
}

/// Tells when the port's state changes, while the lcores are busy.
std::jthread watch_link(const Link& link, std::atomic<bool>& came_back) {
  return std::jthread([&](const std::stop_token& stop) {
    for (bool was_up = true; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      const bool up = link.up();
      if (std::exchange(was_up, up) == up) continue;
      fmt::print(stderr, "link {}\n", up ? "up" : "down");
      if (up) came_back = true;
    }
  });
}

void run_client(Host& host, bool outage) {
  if (host.lcore_count() != client_lcores) throw std::invalid_argument("the client needs four CPUs");
  const std::uint64_t locked_before = test::locked_kib();
  std::atomic<bool> came_back = false;
  const std::jthread watcher = watch_link(host.link(), came_back);
  host.on_each_lcore([&](Lcore& lcore) { load_lcore(lcore, outage, came_back); });
  host.device().wait_until([&] { return test::locked_kib() <= locked_before; }, 10s);

  Counters counters;
  for (std::size_t i = 0; i < host.lcore_count(); ++i) counters += host.lcore(i).device().counters();
  rte_eth_stats nic{};
  rte_eth_stats_get(0, &nic);
  fmt::print(R"({{"received": [{}], "sent": [{}], "retransmitted": {}, "zero_copy": {}, "locked_kib": [{}, {}]}}{})",
             fmt::join(std::span(nic.q_ipackets).first(client_lcores), ", "),
             fmt::join(std::span(nic.q_opackets).first(client_lcores), ", "), counters.retransmitted_packets,
             counters.zero_copy_packets, locked_before, test::locked_kib(), '\n');
}

}  // namespace
}  // namespace uroce

int main(int argc, char** argv) try {
  using namespace uroce;
  if (argc < 4) throw std::invalid_argument("usage: load_peer serve|load|outage LINK CPU...");
  const std::string_view role = argv[1];
  // Not 192.0.2.1, for which the guest's kernel would answer ARP on a port that it shares.
  HostOptions options{.link = LinkSpec::parse(argv[2]),
                      .addresses = {Subnet::parse(role == "serve" ? "192.0.2.101/24" : "192.0.2.102/24")}};
  for (const char* cpu : std::span(argv + 3, argv + argc)) options.cpus.push_back(std::stoul(cpu));
  Host host(options);
  if (role == "serve")
    serve(host);
  else
    run_client(host, role == "outage");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

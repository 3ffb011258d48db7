// usage: churn LINK ADDRESS SEED
// Ten clients of the daemon at 192.0.2.1, at 1% loss. Nine connect, transfer and close; then the process is killed
// while the tenth is in mid-transfer. They use a region and the benchmark server in turn.
#include <csignal>
#include <iostream>
#include <list>

#include <uroce/bench_runner/client.hpp>
#include <uroce/flows/copy.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/host/host.hpp>
#include <uroce/provider/native_provider.hpp>

using namespace uroce;
using bench::BenchClient;

namespace {

struct Transfer {
  Transfer(provider::Provider& provider, const IpAddress& daemon, std::uint64_t length)
      : copy({.region = "scratch", .length = length}),
        plan(flows::single_flow_plan({.connection = {.private_data = private_text("scratch")}, .copy = &copy}, {},
                                     daemon, flows::default_region_port, 0)),
        run(provider, plan, 0) {}

  bool started() const { return !done() && copy.progress().completed_bytes != 0; }
  bool done() const { return run.stage() == flows::HostRun::Stage::finished; }

  flows::Copy copy;
  flows::Plan plan;
  flows::HostRun run;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::uint64_t seed = std::stoull(arguments.at(3));
  Host host({.link = LinkSpec::parse(arguments.at(1)),
             .addresses = {Subnet::parse(arguments.at(2))},
             .impairment = Impairment{.loss = 0.01, .seed = seed}});
  const IpAddress daemon = IpAddress::parse("192.0.2.1");
  provider::NativeProvider provider(host.device());
  std::list<Transfer> transfers;
  std::list<BenchClient> benches;
  for (std::uint64_t client = 0; client < 10; ++client) {
    const bool is_last = client == 9;
    if ((client + seed) % 2 == 0)
      transfers.emplace_back(provider, daemon, is_last ? 64 << 20 : 20'000);
    else
      benches.emplace_back(
          provider,
          bench::BenchPlan{
              {.load = {.sizes = flows::Sizes(3000), .depth = 4, .count = is_last ? 0U : 8U, .verify = true}}},
          daemon);
  }

  const auto is_done = [](const auto& client) { return client.done(); };
  bool last_is_running = false;
  const auto step = [&](Time now) {
    Time due = never;
    // The last transfer is held in its first window, so that it cannot finish.
    for (Transfer& transfer : transfers)
      if (transfer.copy.request().length < 1 << 20 || !transfer.started())
        due = std::min(due, transfer.run.step_alone(now));
    for (BenchClient& bench : benches) due = std::min(due, bench.step(now));
    last_is_running = seed % 2 == 1 ? transfers.back().started() : benches.back().running();
    transfers.remove_if(is_done);
    benches.remove_if(is_done);
    return due;
  };
  host.run(step, [&] { return transfers.size() + benches.size() == 1 && last_is_running && host.device().settled(); });
  return std::raise(SIGKILL);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

// How many packets the simulator carries in a second of processor time, with real engines at both ends.
// An argument picks the cases whose name contains it.
#include <fmt/format.h>
#include <sys/resource.h>

#include <ctime>

#include <uroce/fabric/topology_reader.hpp>

#include "../tests/support/fabric_flow.hpp"

namespace {

using namespace uroce;
using namespace std::chrono_literals;

struct Case {
  std::string_view name;
  std::string_view fabric;
  bool all_to_all;
  std::uint32_t message_bytes;
  std::uint32_t depth;
  Duration duration;
};

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::uint64_t packets_received(fabric::Simulator& simulator) {
  std::uint64_t sum = 0;
  for (fabric::NodeId host = 0; host < simulator.host_count(); ++host)
    sum += simulator.host(host).device.counters().rx_packets;
  return sum;
}

void measure(const Case& what) {
  const double began = processor_seconds();
  fabric::Simulator simulator(fabric::parse_topology(fmt::format("fabric = {{{}}}", what.fabric)));
  test::WriteFlows flows(simulator, what.message_bytes, what.depth);
  const std::size_t hosts = simulator.host_count();
  for (std::size_t step = 1; step < (what.all_to_all ? hosts : 2); ++step)
    for (fabric::NodeId from = 0; from < hosts; ++from) flows.add(from, (from + step) % hosts);
  flows.start();

  const double started = processor_seconds();
  const std::uint64_t forwarded = simulator.network().totals().packets;
  const std::uint64_t received = packets_received(simulator);
  const std::vector<double> rates = flows.gbps_over(what.duration);
  const double microseconds = (processor_seconds() - started) * 1e6;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:<34}{:>12.2f}{:>12.2f}{:>12.1f}{:>10.1f}{:>10}\n", what.name,
             (simulator.network().totals().packets - forwarded) / microseconds,
             (packets_received(simulator) - received) / microseconds,
             std::accumulate(rates.begin(), rates.end(), 0.0) / hosts, processor_seconds() - began,
             usage.ru_maxrss >> 10);
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr std::string_view star = R"(hosts = 4, rate = "400G")";
  constexpr std::string_view tree = R"(topology = "fat-tree", hosts = 64, rate = "400G", pfc = 0)";
  fmt::print("{:<34}{:>12}{:>12}{:>12}{:>10}{:>10}\n", "", "forwarded", "received", "simulated", "processor", "peak");
  fmt::print("{:<34}{:>12}{:>12}{:>12}{:>10}{:>10}\n", "", "M/s", "M/s", "Gb/s a host", "s", "MiB");
  for (const Case& what : {Case{"star of 4, 64 B packets", star, false, 64, 128, 2ms},
                           Case{"star of 4, 4 KiB packets", star, false, 64 << 10, 16, 10ms},
                           Case{"fat tree of 64, 64 B packets", tree, true, 64, 2, 200us},
                           Case{"fat tree of 64, 4 KiB packets", tree, true, 32 << 10, 2, 1ms}})
    if (argc < 2 || what.name.find(argv[1]) != std::string_view::npos) measure(what);
} catch (const std::exception& failure) {
  fmt::print(stderr, "{}\n", failure.what());
  return 1;
}

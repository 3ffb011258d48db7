#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "status.hpp"
#include "subsystems.hpp"

namespace uroce::daemon {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

MetricFamily family_of(MetricType type, std::string_view name, std::string_view meaning) {
  return {"uroce_" + std::string(name) + (type == MetricType::Counter ? "_total" : ""), std::string(meaning), type, {}};
}

void add_sample(MetricFamily& family, double value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = std::move(labels);
  sample.counter.value = sample.gauge.value = value;
}

void add_traffic(std::vector<MetricFamily>& families, const std::string& label, const TrafficTotals::ByName& totals) {
  for (const auto& [verb, field] : {std::pair{"read", &Traffic::read}, {"written", &Traffic::written}}) {
    families.push_back(family_of(MetricType::Counter, label + '_' + verb + "_bytes",
                                 std::string("Payload that peers have ") + verb + ", by " + label));
    for (const auto& [name, traffic] : totals) add_sample(families.back(), traffic.*field, {{label, name}});
  }
}

void add_namespaces(std::vector<MetricFamily>& families, const nvme::Catalog& catalog) {
  const std::size_t first = families.size();
  families.push_back(
      family_of(MetricType::Gauge, "namespace_bytes", "A namespace's size, or 0 if its file has failed"));
  families.push_back(family_of(MetricType::Counter, "namespace_reads", "Read commands completed"));
  families.push_back(family_of(MetricType::Counter, "namespace_writes", "Write commands completed"));
  families.push_back(family_of(MetricType::Counter, "namespace_read_bytes", "Bytes read"));
  families.push_back(family_of(MetricType::Counter, "namespace_written_bytes", "Bytes written"));
  families.push_back(family_of(MetricType::Counter, "namespace_errors", "Commands that the disk failed"));
  for_each_namespace(catalog, [&](const nvme::Subsystem& subsystem, const nvme::Namespace& space, const auto& file) {
    const nvme::IoCounts counts = nvme::IoCounts::total(*space.counts);
    const std::uint64_t size = file && !file->error().empty() ? 0 : space.size();
    for (std::size_t family = first; const std::uint64_t value : {size, counts.reads, counts.writes, counts.read_bytes,
                                                                  counts.written_bytes, counts.errors})
      add_sample(families[family++], value, {{"subsystem", subsystem.nqn}, {"namespace", std::to_string(space.id)}});
  });
}

}  // namespace

std::string Status::to_metrics() const {
  const LcoreStatus sum = total();
  std::vector<MetricFamily> families;
  const auto gauge = [&](std::string_view name, std::string_view meaning, double value) {
    add_sample(families.emplace_back(family_of(MetricType::Gauge, name, meaning)), value);
  };
  const auto counter = [&](std::string_view name, std::string_view meaning, double value) {
    // Prometheus measures time in seconds.
    const bool is_time = name.ends_with("_ns");
    const std::string base = is_time ? std::string(name.substr(0, name.size() - 2)) + "seconds" : std::string(name);
    add_sample(families.emplace_back(family_of(MetricType::Counter, base, meaning)), is_time ? value / 1e9 : value);
  };
  sum.counters.for_each(counter);
  sum.services.for_each(counter);
  sum.link.for_each(counter);
  gauge("link_up", "Whether the links of all ports are up", sum.link_up ? 1 : 0);
  gauge("uptime_seconds", "Time since the daemon started", to_seconds(uptime));
  gauge("qps", "QPs that exist", sum.qp_count);
  gauge("keys", "Memory keys that exist", sum.key_count);
  gauge("region_connections", "Peers connected to a region", sum.region_connections);
  gauge("bench_clients", "Benchmark clients connected", sum.bench_clients);
  gauge("nvme_queues", "NVMe queues connected", sum.nvme_queues);
  gauge("programs", "Programs attached", sum.programs);

  families.push_back(family_of(MetricType::Counter, "dropped_frames", "Received frames that were dropped"));
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    add_sample(families.back(), sum.counters.drops[reason],
               {{"reason", std::string(name_of(static_cast<Drop>(reason)))}});
  families.push_back(family_of(MetricType::Counter, "lcore_rx_packets", "Frames received, by lcore"));
  for (std::size_t lcore = 0; lcore < lcores.size(); ++lcore)
    add_sample(families.back(), lcores[lcore].counters.rx_packets, {{"lcore", std::to_string(lcore)}});
  const auto by_port = [&](MetricType type, std::string_view name, std::string_view meaning, const auto& value_of) {
    families.push_back(family_of(type, name, meaning));
    for (std::size_t port = 0; port < ports.size(); ++port)
      add_sample(families.back(), value_of(total_of(port)), {{"port", std::to_string(port)}});
  };
  by_port(MetricType::Gauge, "port_up", "Whether a port's link is up", [](auto port) { return port.link_up ? 1 : 0; });
  by_port(MetricType::Counter, "port_rx_bytes", "Bytes received, by port",
          [](auto port) { return port.counters.rx_bytes; });
  by_port(MetricType::Counter, "port_tx_bytes", "Bytes sent, by port",
          [](auto port) { return port.counters.tx_bytes; });
  families.push_back(family_of(MetricType::Gauge, "region_bytes", "A region's size, or 0 if its file has failed"));
  for (const auto& [name, region] : settings->regions)
    add_sample(families.back(), region.broken() ? 0 : region.bytes().size(), {{"region", name}});
  add_traffic(families, "peer", traffic.peers);
  add_traffic(families, "region", traffic.regions);
  add_namespaces(families, *settings->catalog);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace uroce::daemon

#include "status.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/json/json.hpp>

#include "subsystems.hpp"

namespace uroce::daemon {
namespace {

constexpr std::size_t most_recent_drops = 64;

Json text_or_null(const std::string& text) { return null_unless(!text.empty(), text); }

Json json_of(const std::vector<Subnet>& subnets) {
  Json list = Json::array();
  for (const Subnet& subnet : subnets) list.push_back(subnet.to_string());
  return list;
}

Json json_of(const std::optional<ListenerConfig>& listener) {
  return listener ? Json{{"port", listener->port}, {"allow", json_of(listener->allow.subnets)}} : Json();
}

Json json_of(const Region& region, Traffic traffic) {
  return {{"name", region.config.name},
          {"size", region.bytes().size()},
          {"address", region.config.address},
          {"rkey", region.rkey},
          {"access", region.config.access_names()},
          {"length", region.length()},
          {"unfinished", region.is_unfinished()},
          {"read_bytes", traffic.read},
          {"written_bytes", traffic.written},
          {"allow", json_of(region.config.allow.subnets)},
          {"file", text_or_null(region.config.file)},
          {"dmabuf", text_or_null(region.config.dma_buf)},
          {"hugepages", region.memory && region.memory->on_hugepages()},
          {"broken", region.broken()},
          {"error", text_or_null(region.error())}};
}

Json json_of(const nvme::Subsystem& subsystem) {
  Json namespaces = Json::array();
  for (const auto& space : subsystem.namespaces) {
    const auto file = NamespaceFile::of(*space);
    const nvme::IoCounts counts = nvme::IoCounts::total(*space->counts);
    namespaces.push_back({{"id", space->id},
                          {"uuid", nvme::uuid_text(space->uuid)},
                          {"size", space->size()},
                          {"block_size", space->block_size},
                          {"read_only", space->read_only},
                          {"file", text_or_null(file ? file->path().native() : "")},
                          {"reads", counts.reads},
                          {"writes", counts.writes},
                          {"read_bytes", counts.read_bytes},
                          {"written_bytes", counts.written_bytes},
                          {"errors", counts.errors},
                          {"error", text_or_null(file ? file->error() : "")}});
  }
  return {{"nqn", subsystem.nqn},
          {"allow", json_of(subsystem.allow)},
          {"hosts", subsystem.hosts},
          {"namespaces", namespaces}};
}

Json json_of(const QpStatus& qp, std::size_t lcore, std::size_t port) {
  const QpAttributes& attributes = qp.attributes;
  const bool has_peer = !attributes.path.destination.is_zero();
  return {{"number", qp.number},
          {"type", to_lower(name_of(qp.type))},
          {"state", name_of(attributes.state)},
          {"service", qp.service},
          {"region", text_or_null(qp.region)},
          {"subsystem", text_or_null(qp.subsystem)},
          {"lcore", lcore},
          {"port", port},
          {"peer", null_unless(has_peer, attributes.path.destination.to_string())},
          {"peer_qp", null_unless(has_peer, attributes.dest_qp)},
          {"mtu", attributes.path_mtu},
          {"expected_psn", qp.expected_psn.value()},
          {"send_psn", qp.send_psn.value()}};
}

Json json_of(const TimedDrop& drop) {
  const DropRecord& record = drop.record;
  return {{"time_ns", drop.unix_time.count()},
          {"reason", name_of(record.fault.reason)},
          {"received", record.fault.received},
          {"expected", record.fault.expected},
          {"source", null_unless(record.has_bth, record.source.to_string())},
          {"qp", null_unless(record.has_bth, record.qp)},
          {"message", record.to_string()}};
}

Json recent_drops_in(const std::vector<LcoreStatus>& lcores) {
  std::vector<TimedDrop> drops;
  for (const LcoreStatus& lcore : lcores) std::ranges::copy(lcore.recent_drops, std::back_inserter(drops));
  std::ranges::stable_sort(drops, {}, &TimedDrop::unix_time);
  Json list = Json::array();
  for (const TimedDrop& drop : std::span(drops).last(std::min(drops.size(), most_recent_drops)))
    list.push_back(json_of(drop));
  return list;
}

void add_counts(Json& json, const LcoreStatus& total) {
  json["counts"] = {{"qps", total.qp_count},
                    {"keys", total.key_count},
                    {"region_connections", total.region_connections},
                    {"bench_clients", total.bench_clients},
                    {"nvme_queues", total.nvme_queues},
                    {"programs", total.programs}};
  const auto into = [&](const char* key) {
    return [&json, key](std::string_view name, std::string_view, std::uint64_t value) {
      json[key][std::string(name)] = value;
    };
  };
  total.counters.for_each(into("counters"));
  total.services.for_each(into("services"));
  total.link.for_each(into("link"));
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    into("drops")(name_of(static_cast<Drop>(reason)), "", total.counters.drops[reason]);
}

/// All but the counters.
void add_share(LcoreStatus& sum, const LcoreStatus& share) {
  sum.link_up = sum.link_up && share.link_up;
  sum.zero_copy = sum.zero_copy || share.zero_copy;
  sum.link += share.link;
  sum.services += share.services;
  sum.qp_count += share.qp_count;
  sum.key_count += share.key_count;
  sum.region_connections += share.region_connections;
  sum.bench_clients += share.bench_clients;
  sum.nvme_queues += share.nvme_queues;
  sum.programs += share.programs;
}

Json json_of(const PortStatus& port, const HostOptions& options, const LcoreStatus& total) {
  const std::string obstacle =
      port.zero_copy_obstacle.empty() ? "a capture or impairment needs whole frames" : port.zero_copy_obstacle;
  return {{"link", options.link.to_string()},
          {"up", total.link_up},
          {"mac", port.mac.to_string()},
          {"mtu", port.mtu},
          {"vlan", options.vlan.id},
          {"addresses", json_of(port.addresses)},
          {"zero_copy", total.zero_copy},
          {"zero_copy_obstacle", null_unless(!total.zero_copy, obstacle)},
          {"rx_bytes", total.counters.rx_bytes},
          {"tx_bytes", total.counters.tx_bytes}};
}

}  // namespace

LcoreStatus Status::total_of(std::size_t port) const {
  LcoreStatus sum{.link_up = true};
  for (const LcoreStatus& lcore : lcores) {
    if (lcore.port != port) continue;
    sum.counters.add_lcore(lcore.counters);
    add_share(sum, lcore);
  }
  return sum;
}

LcoreStatus Status::total() const {
  LcoreStatus sum{.link_up = true, .services = services};
  for (std::size_t port = 0; port < ports.size(); ++port) {
    const LcoreStatus share = total_of(port);
    sum.counters += share.counters;
    add_share(sum, share);
  }
  return sum;
}

std::vector<std::string> Status::faults() const {
  std::vector<std::string> found;
  for (const auto& [name, region] : settings->regions)
    if (region.broken()) found.push_back("region " + name + " has failed");
  for_each_namespace(*settings->catalog,
                     [&](const nvme::Subsystem& subsystem, const nvme::Namespace& space, const auto& file) {
                       if (file && !file->error().empty())
                         found.push_back(fmt::format("namespace {} of {} has failed", space.id, subsystem.nqn));
                     });
  if (!event_ring_error.empty()) found.emplace_back("the event ring has failed");
  // A memory link is down whenever it has no client.
  const auto is_usable = [&](const LcoreStatus& lcore) {
    return lcore.link_up || settings->config.ports[lcore.port].link.is_memory();
  };
  if (std::ranges::none_of(lcores, is_usable)) found.emplace_back("every port is down");
  return found;
}

Json Status::to_json() const {
  const Config& config = settings->config;
  const LcoreStatus sum = total();
  Json all_ports = Json::array();
  for (std::size_t port = 0; port < ports.size(); ++port)
    all_ports.push_back(json_of(ports[port], config.ports[port], total_of(port)));
  Json json{{"ok", true},
            {"pid", getpid()},
            {"uptime_seconds", to_seconds(uptime)},
            {"config", config.file.native()},
            {"reload_error", text_or_null(reload_error)},
            {"port", all_ports.front()},
            {"ports", all_ports},
            {"listener", json_of(config.listener)},
            {"bench", json_of(config.bench)},
            {"metrics_url", text_or_null(metrics_url)},
            {"event_ring", config.events.ring.native()},
            {"event_ring_error", text_or_null(event_ring_error)}};
  for (const char* list : {"lcores", "regions", "subsystems", "qps", "peers"}) json[list] = Json::array();
  for (const auto& [name, region] : settings->regions)
    json["regions"].push_back(json_of(region, traffic.regions.at(name)));
  for (const nvme::Subsystem& subsystem : settings->catalog->subsystems)
    json["subsystems"].push_back(json_of(subsystem));
  for (std::size_t index = 0; const LcoreStatus& lcore : lcores) {
    json["lcores"].push_back({{"cpu", lcore.cpu},
                              {"port", lcore.port},
                              {"qps", lcore.qp_count},
                              {"rx_packets", lcore.counters.rx_packets},
                              {"tx_packets", lcore.counters.tx_packets}});
    for (const QpStatus& qp : lcore.qps) json["qps"].push_back(json_of(qp, index, lcore.port));
    ++index;
  }
  for (const auto& [address, held] : peers)
    json["peers"].push_back({{"address", address.to_string()}, {"qps", held.qps}, {"bytes", held.bytes}});
  add_counts(json, sum);
  json["recent_drops"] = recent_drops_in(lcores);
  return json;
}

}  // namespace uroce::daemon

#include "config.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <sys/un.h>

#include <set>

#include <uroce/attach/protocol.hpp>
#include <uroce/base/file_set.hpp>
#include <uroce/base/text.hpp>
#include <uroce/bench/plan.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/host/port_settings.hpp>
#include <uroce/nvme/capsule.hpp>
#include <uroce/options/connection_settings.hpp>

#include "config_keys.hpp"
#include "lock_file.hpp"

namespace uroce::daemon {
namespace {

using settings::choice;
using settings::integer;
using settings::plain_text;
using settings::read_toml;
using settings::size;
using settings::suggest;
using settings::TableReader;

std::filesystem::path socket_path_in(const TableReader& table, std::string_view key, const Config& config) {
  std::filesystem::path path = path_in(table, key, config);
  if (path.native().size() >= sizeof(sockaddr_un::sun_path))
    table.fail(key, fmt::format("a socket's path must be shorter than {} bytes", sizeof(sockaddr_un::sun_path)));
  return path;
}

void read_ports(const TableReader& root, Config& config) {
  const TableReader::Keys keys{"link",      "address", "gateway", "allow",      "vlan", "priority", "lcores",
                               "busy_poll", "eal",     "impair",  "congestion", "pfc",  "ets",      "line_rate"};
  const bool is_list = root.has_list("port");
  const std::vector<TableReader> tables =
      is_list ? root.tables("port", keys, max_ports) : std::vector{root.table("port", keys)};
  if (!root.has("port") || tables.empty()) root.fail("port", "there is none; add [port], with a link");
  Config::Section& section = config.fixed_sections["port"] = {tables.front().origin(), ""};
  for (const TableReader& table : tables) {
    section.text += table.canonical_text();
    HostOptions port = read_port(table);
    if (port.addresses.empty() && port.link.has_default_addresses())
      port.addresses = memif_addresses(1, config.ports.size());
    try {
      port.validate();
      check_further_port(port, config.ports);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{}: {}: {}", table.origin(), is_list ? "[[port]]" : "[port]", error.what()));
    }
    config.ports.push_back(std::move(port));
  }
}

RegionConfig read_region(const TableReader& table, const Config& config) {
  RegionConfig region{.origin = table.origin(),
                      .name = table.require("name", flows::parse_region_name, "\"frames\""),
                      .size = table.get("size", size(1, largest_size)).value_or(0),
                      .file = path_in(table, "file", config),
                      .dma_buf = socket_path_in(table, "dmabuf", config),
                      .address = table.get("address", parse_integer).value_or(0),
                      .rkey = table.get("rkey", integer(0, UINT32_MAX)),
                      .allow = {table.comma_list("allow", Subnet::parse)}};
  if (!region.file.empty() && !region.dma_buf.empty())
    table.fail("dmabuf", "the region has a `file` too; give only one");
  if (region.has_own_memory()) table.require_key("size", "\"64KiB\"");
  table.require_key("access", R"(["read", "write"])");
  for (const std::size_t right : table.comma_list("access", choice({"read", "write", "atomic"})))
    region.access = region.access | std::array{Access::remote_read, Access::remote_write, Access::remote_atomic}[right];
  if (region.access == Access::none) table.fail("access", "give at least one of read, write and atomic");
  if (region.size != 0 && region.address + (region.size - 1) < region.address)
    table.fail("address", "the region would run past the last address; start it lower");
  if (allows(region.access, Access::remote_atomic) && region.address % 8 != 0)
    table.fail("address", "atomics need a multiple of 8");
  return region;
}

void read_regions(const TableReader& root, Config& config) {
  std::set<std::string> names;
  std::set<std::uint32_t> keys;
  for (const TableReader& table : root.tables(
           "region", {"name", "size", "file", "dmabuf", "address", "rkey", "access", "allow"}, Config::max_regions)) {
    const RegionConfig& region = config.regions.emplace_back(read_region(table, config));
    if (!names.insert(region.name).second) table.fail("name", "an earlier region has this name; choose another");
    if (region.rkey && !keys.insert(*region.rkey).second)
      table.fail("rkey", "an earlier region has this key; choose another");
  }
}

void check_keys_suit(const TableReader& table, QpType type) {
  const auto refuse = [&](const TableReader::Keys& keys) {
    for (const std::string_view key : keys)
      if (table.has(key)) table.fail(key, fmt::format("a {} QP has none; remove it", name_of(type)));
  };
  if (type == QpType::ud)
    refuse({"peer_qp", "peer_mac", "receive_psn", "mtu", "regions", "dscp", "roce_version", "resync"});
  else
    refuse({"qkey"});
  if (type == QpType::rc) table.require_key("peer_qp", "0x700");
}

QpSettings read_qp(const TableReader& table) {
  const QpType type = table.get("type", settings::parse_transport).value_or(QpType::rc);
  check_keys_suit(table, type);
  QpSettings qp{.type = type, .peer = table.require("peer", Subnet::parse, "\"192.0.2.2\"")};
  qp.number = table.require("number", integer(wire::cm_qp + 1, wire::multicast_qp - 1), "0x100");
  qp.connection = {.path_mtu = type == QpType::ud ? wire::min_path_mtu : 1024,
                   .fixed = settings::read_fixed_peer(table)};
  settings::read_connection(table, qp.connection);
  qp.receive_size = table.get("receive_size", size(0, 64 << 20)).value_or(type == QpType::ud ? 4096 : 64 << 10);
  qp.lenient_icrc = table.flag("lenient_icrc");
  qp.resync = table.flag("resync");

  const IpAddress& peer = qp.peer.address;
  if (type != QpType::ud && (qp.peer != Subnet::parse(peer.to_string()) || peer.is_zero() || peer.is_multicast()))
    table.fail("peer", "give one host's address, with no prefix length");
  return qp;
}

void read_qps(const TableReader& root, Config& config) {
  std::map<std::string_view, const RegionConfig*> regions;
  std::vector<std::string_view> names;
  for (const RegionConfig& region : config.regions) regions[names.emplace_back(region.name)] = &region;
  std::set<std::uint32_t> numbers;
  for (const TableReader& table :
       root.tables("qp",
                   {"number", "type", "peer", "peer_qp", "peer_mac", "receive_psn", "mtu", "regions", "qkey",
                    "receive_size", "dscp", "roce_version", "lenient_icrc", "resync", "port"},
                   Config::max_qps)) {
    const QpSettings qp = read_qp(table);
    const IpAddress& peer = qp.peer.address;
    if (!numbers.insert(qp.number).second) table.fail("number", "an earlier QP has this number; choose another");
    const std::optional<std::size_t> port = table.get("port", integer(0, config.ports.size() - 1));
    const auto lacks_family = [&](const HostOptions& options) {
      const auto is_of_family = [&](const Subnet& subnet) { return subnet.address.is_v4() == peer.is_v4(); };
      return !options.addresses.empty() && std::ranges::none_of(options.addresses, is_of_family);
    };
    if (port ? lacks_family(config.ports[*port]) : std::ranges::all_of(config.ports, lacks_family))
      table.fail("peer", fmt::format("the port has no IPv{} address; add one to [port]", peer.is_v4() ? 4 : 6));

    const auto reachable_region = [&](std::string_view name) {
      const auto found = regions.find(name);
      if (found == regions.end())
        throw std::invalid_argument(fmt::format("there is no region \"{}\"{}", name, suggest(name, names)));
      if (const AllowedPeers& allow = found->second->allow; !allow.subnets.empty() && !allow.contains(peer))
        throw std::invalid_argument(
            fmt::format("region \"{}\" does not allow {}; add it there", name, peer.to_string()));
      return std::string(name);
    };
    config.qps.push_back({table.origin(), qp, table.comma_list("regions", reachable_region), port});
  }
}

ListenerConfig read_listener(const TableReader& table, std::uint16_t usual_port) {
  return {static_cast<std::uint16_t>(table.get("port", integer(1, 65535)).value_or(usual_port)),
          {table.comma_list("allow", Subnet::parse)}};
}

void read_listeners(const TableReader& root, Config& config) {
  const TableReader regions = root.table("listener", {"port", "allow"});
  ListenerConfig listener = read_listener(regions, flows::default_region_port);
  for (const RegionConfig& region : config.regions)
    if (!regions.has("allow")) std::ranges::copy(region.allow.subnets, std::back_inserter(listener.allow.subnets));
  for (const SubsystemConfig& subsystem : config.subsystems)
    if (!regions.has("allow")) std::ranges::copy(subsystem.allow.subnets, std::back_inserter(listener.allow.subnets));
  if (root.has("listener") || !listener.allow.subnets.empty()) config.listener = listener;

  const TableReader bench = root.table("bench", {"enabled", "port", "allow"});
  const ListenerConfig server = read_listener(bench, bench::default_bench_port);
  for (const auto& [table, port] : {std::pair{&regions, listener.port}, {&bench, server.port}})
    if (port == nvme::default_port && !config.subsystems.empty())
      table->fail("port", "NVMe has this port; choose another");
  if (!bench.flag("enabled", root.has("bench"))) return;
  bench.require_key("allow", R"(["192.0.2.0/24"])");
  if (config.listener && config.listener->port == server.port)
    bench.fail("port", "[listener] has this port; choose another");
  config.bench = server;
}

PeerLimits read_limits(const TableReader& table) {
  const PeerLimits usual;
  return {table.get("qps_per_peer", integer(1, PeerLimits::most_qps)).value_or(usual.qps_per_peer),
          table.get("memory_per_peer", size(1 << 20, largest_size)).value_or(usual.memory_per_peer),
          table.get("qps", integer(1, PeerLimits::most_qps)).value_or(usual.qps),
          table.get("memory", size(1 << 20, largest_size)).value_or(usual.memory)};
}

ControlConfig read_control(const TableReader& table, const Config& config) {
  const auto parse_group = [](std::string_view name) {
    const group* found = getgrnam(std::string(name).c_str());
    if (found == nullptr) throw std::invalid_argument(fmt::format("there is no group \"{}\"; see /etc/group", name));
    return found->gr_gid;
  };
  ControlConfig control{socket_path_in(table, "socket", config), table.get("group", parse_group)};
  if (control.group && control.socket.empty())
    table.fail("group", "the default folder is its owner's alone; give a `socket` where the group can reach it");
  return control;
}

MetricsConfig read_metrics(const TableReader& table, bool asked_for) {
  return {table.get("address", IpAddress::parse).value_or(IpAddress::parse("127.0.0.1")),
          static_cast<std::uint16_t>(table.get("port", integer(0, 65535)).value_or(9479)), table.flag("enabled", true),
          asked_for};
}

EventsConfig read_events(const TableReader& table, const Config& config) {
  return {path_in(table, "ring", config),
          std::bit_ceil<std::uint32_t>(table.get("ring_entries", size(64, 1 << 24)).value_or(1 << 16)),
          path_in(table, "json", config), path_in(table, "record", config),
          table.get("record_buffer", size(64 << 10, std::uint64_t{4} << 30)).value_or(16 << 20)};
}

}  // namespace

std::filesystem::path path_in(const TableReader& table, std::string_view key, const Config& config) {
  const auto parse = [&](std::string_view text) {
    if (text.empty() || text.find('\0') != std::string_view::npos) throw std::invalid_argument("give a file's name");
    return (std::filesystem::absolute(config.file).parent_path() / text).lexically_normal();
  };
  return table.get(key, parse).value_or("");
}

std::vector<std::string_view> RegionConfig::access_names() const {
  std::vector<std::string_view> names;
  for (const auto& [right, name] :
       {std::pair{Access::remote_read, "read"}, {Access::remote_write, "write"}, {Access::remote_atomic, "atomic"}})
    if (allows(access, right)) names.emplace_back(name);
  return names;
}

Config Config::read(const std::filesystem::path& file) {
  const toml::table document = read_toml(file);
  const TableReader root(
      document, file, "the file",
      {"port", "region", "qp", "subsystem", "listener", "bench", "limits", "control", "metrics", "events"});
  Config config{.file = file};
  const auto fixed_section = [&](const std::string& name, const TableReader::Keys& keys) {
    TableReader table = root.table(name, keys);
    config.fixed_sections[name] = {table.origin(), table.canonical_text()};
    return table;
  };
  read_ports(root, config);
  read_regions(root, config);
  read_qps(root, config);
  read_subsystems(root, config);
  read_listeners(root, config);
  config.limits = read_limits(root.table("limits", {"qps_per_peer", "memory_per_peer", "qps", "memory"}));
  const TableReader control = fixed_section("control", {"socket", "group"});
  config.control = read_control(control, config);
  config.file_origins["socket"] = control.origin("socket");
  config.metrics = read_metrics(fixed_section("metrics", {"enabled", "address", "port"}), root.has("metrics"));
  const TableReader events = fixed_section("events", {"ring", "ring_entries", "json", "record", "record_buffer"});
  config.events = read_events(events, config);
  for (const char* key : {"ring", "json", "record"}) config.file_origins[key] = events.origin(key);
  config.check_files_differ();
  return config;
}

void Config::check_files_differ() const {
  FileSet files;
  files.add_input(file, "the configuration");
  // `json = "/dev/stdout"` is a way to put events in a service's log file.
  const auto add = [&](const std::filesystem::path& path, const std::string& name, const std::string& complaint) {
    try {
      files.add_output(path, name, name == "`json`");
    } catch (const std::invalid_argument& clash) {
      throw std::invalid_argument(fmt::format("{} has another use here: {}", complaint, clash.what()));
    }
  };
  const auto add_key = [&](const std::filesystem::path& path, const std::string& key, std::string_view table) {
    add(path, fmt::format("`{}`", key), fmt::format("{}: \"{}\" in [{}]: that file", file_origins.at(key), key, table));
  };
  if (const std::filesystem::path& socket = control.socket; !socket.empty()) {
    for (const auto& path : {socket, LockFile::path_for(socket)}) add_key(path, "socket", "control");
    for (std::size_t port = 0; port < ports.size(); ++port)
      add_key(attach::program_socket_of(socket, port), "socket", "control");
  }
  if (const std::filesystem::path ring = ring_path(); !ring.empty())
    for (const auto& path : {ring, LockFile::path_for(ring)}) add_key(path, "ring", "events");
  for (const RegionConfig& region : regions)
    add(region.file, fmt::format("region \"{}\"", region.name), region.origin + ": this region's \"file\"");
  for (const SubsystemConfig& subsystem : subsystems)
    for (const NamespaceConfig& space : subsystem.namespaces)
      add(space.file, "a namespace", space.origin + ": this namespace's \"file\"");
  add_key(events.json, "json", "events");
  add_key(events.record, "record", "events");
}

std::filesystem::path Config::ring_path() const {
  if (!events.ring.empty() || control.socket.empty()) return events.ring;
  return control.socket.native() + ".events";
}

void Config::check_reloadable(const Config& running) const {
  for (const auto& [name, section] : fixed_sections)
    if (section.text != running.fixed_sections.at(name).text)
      throw std::invalid_argument(
          fmt::format("{}: [{}] has changed, which takes a restart; restart, or change it back", section.origin, name));
}

}  // namespace uroce::daemon

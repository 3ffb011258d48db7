#include <fmt/format.h>

#include <uroce/nvme/subsystem.hpp>

#include "config_keys.hpp"

namespace uroce::daemon {
namespace {

NamespaceConfig read_namespace(const settings::TableReader& table, const Config& config) {
  NamespaceConfig space{
      .origin = table.origin(),
      .id = table.get("id", settings::integer(1, nvme::Namespace::max_id)),
      .file = path_in(table, "file", config),
      .size = table.get("size", settings::size(nvme::smallest_block, std::uint64_t{1} << 60)).value_or(0),
      .block_size = static_cast<std::uint32_t>(
          table.get("block_size", settings::size(nvme::smallest_block, nvme::largest_block)).value_or(512)),
      .read_only = table.flag("read_only")};
  if (space.file.empty()) table.require_key("size", "\"256MiB\"");
  if (!std::has_single_bit(space.block_size)) table.fail("block_size", "give 512, 1024, 2048 or 4096");
  if (space.size % space.block_size != 0)
    table.fail("size", fmt::format("give a whole number of blocks of {} bytes", space.block_size));
  return space;
}

}  // namespace

void read_subsystems(const settings::TableReader& root, Config& config) {
  for (const settings::TableReader& table :
       root.tables("subsystem", {"nqn", "allow", "hosts", "namespace"}, Config::max_subsystems)) {
    SubsystemConfig subsystem{.nqn = table.require("nqn", nvme::parse_nqn, "\"nqn.2026-01.org.example:scratch\""),
                              .allow = {table.comma_list("allow", Subnet::parse)},
                              .hosts = table.list("hosts", nvme::parse_nqn)};
    if (subsystem.nqn == nvme::discovery_nqn ||
        std::ranges::count(config.subsystems, subsystem.nqn, &SubsystemConfig::nqn) != 0)
      table.fail("nqn", "discovery or an earlier subsystem has this name; choose another");
    if (table.has("hosts") && subsystem.hosts.empty())
      table.fail("hosts", "list the NQN of each host, or leave this out to allow any");
    for (const settings::TableReader& each :
         table.tables("namespace", {"id", "file", "size", "block_size", "read_only"}, nvme::Namespace::max_id)) {
      NamespaceConfig space = read_namespace(each, config);
      if (space.id && std::ranges::count(subsystem.namespaces, space.id, &NamespaceConfig::id) != 0)
        each.fail("id", "an earlier namespace of this subsystem has it; choose another");
      subsystem.namespaces.push_back(std::move(space));
    }
    config.subsystems.push_back(std::move(subsystem));
  }
}

}  // namespace uroce::daemon

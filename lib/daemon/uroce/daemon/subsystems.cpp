#include "subsystems.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

#include "log.hpp"
#include "uring_disk.hpp"

namespace uroce::daemon {
namespace {

using NamespacePointer = std::shared_ptr<const nvme::Namespace>;

/// One namespace, on its way from the configuration to the catalog.
struct PendingNamespace {
  [[noreturn]] void refuse(std::string_view why) const {
    throw std::invalid_argument(fmt::format("{}: this namespace {}", config.origin, why));
  }

  const NamespaceConfig& config;
  /// The running one that it continues.
  NamespacePointer earlier{};
  std::shared_ptr<NamespaceFile> file{};
  std::uint64_t size = 0;
  std::uint32_t id = 0;
};

bool is_same_backing(const NamespaceConfig& config, const nvme::Namespace& space) {
  const auto file = NamespaceFile::of(space);
  if (file || !config.file.empty()) return file && file->path() == config.file;
  return config.id ? config.id == space.id : config.size == space.size() && config.block_size == space.block_size;
}

/// A file is known by its path. Memory is known by its `id`, or else by its size.
void match_running(std::vector<PendingNamespace>& pending, nvme::Namespaces unmatched) {
  for (const bool with_id : {true, false})
    for (PendingNamespace& each : pending) {
      if (each.config.id.has_value() != with_id) continue;
      const auto found =
          std::ranges::find_if(unmatched, [&](const auto& space) { return is_same_backing(each.config, *space); });
      if (found == unmatched.end()) continue;
      each.earlier = *found;
      unmatched.erase(found);
    }
  for (const PendingNamespace& each : pending) {
    const NamespaceConfig& config = each.config;
    const bool is_memory = config.file.empty();
    for (const NamespacePointer& removed : unmatched) {
      // Until a host has heard of the change, it would write the old one's data to the new.
      if (config.id == removed->id) each.refuse("takes the `id` of another; remove that, reload, and then add this");
      if (is_memory && !config.id && removed->is_in_memory() && (!each.earlier || config.size == removed->size()))
        each.refuse(
            "cannot be told from one in memory that would be lost; give each the `id` that `uroce status` shows");
    }
    if (each.earlier &&
        (config.id.value_or(each.earlier->id) != each.earlier->id || config.block_size != each.earlier->block_size ||
         (is_memory && config.size != each.earlier->size())))
      each.refuse(
          "cannot change its `id`, its `block_size`, or in memory its `size`; remove it, reload, and add it again");
  }
}

/// A position in the file would change when an earlier namespace is removed, so it serves only for a new one.
void choose_ids(std::vector<PendingNamespace>& pending, std::string_view nqn, const nvme::Namespaces& running) {
  std::set<std::uint32_t> taken;
  for (PendingNamespace& each : pending) {
    each.id = each.earlier ? each.earlier->id : each.config.id.value_or(0);
    if (each.id != 0 && !taken.insert(each.id).second) each.refuse("has the `id` of another; choose a free one");
  }
  for (const NamespacePointer& space : running) taken.insert(space->id);
  for (PendingNamespace& each : pending)
    if (const auto stored = each.id == 0 && each.file ? each.file->stored_id(nqn) : std::nullopt)
      each.id = taken.insert(*stored).second ? *stored : 0;
  for (std::uint32_t next = 1; PendingNamespace & each : pending) {
    while (each.id == 0 && taken.contains(next)) ++next;
    if (each.id == 0) each.id = next++;
    if (each.id > nvme::Namespace::max_id) each.refuse("finds no free `id`; remove others, and reload, first");
  }
}

void open_backing_file(PendingNamespace& each, const CatalogSetup& setup) try {
  // It may be moving from another subsystem, which has its lock.
  for_each_namespace(setup.running, [&](const auto&, const auto&, const auto& file) {
    if (file && file->path() == each.config.file) each.file = file;
  });
  if (!each.file) {
    UringDisk::check_available();
    each.file = std::make_shared<NamespaceFile>(each.config, setup.changes);
  }
  each.size = each.file->provide(each.config, setup.changes);
} catch (const std::runtime_error& failure) {
  throw std::runtime_error(fmt::format("{}: this namespace: {}", each.config.origin, failure.what()));
}

NamespacePointer make_namespace(const PendingNamespace& each, std::string_view nqn, const CatalogSetup& setup) {
  const NamespaceConfig& config = each.config;
  const std::uint64_t blocks = each.size / config.block_size;
  if (each.earlier && each.earlier->blocks == blocks && each.earlier->read_only == config.read_only)
    return each.earlier;
  nvme::Namespace space =
      each.earlier ? *each.earlier : nvme::Namespace{.id = each.id, .block_size = config.block_size};
  space.blocks = blocks;
  space.read_only = config.read_only;
  if (each.earlier) return std::make_shared<nvme::Namespace>(space);

  space.counts = std::make_shared<std::vector<nvme::IoCounts>>(setup.lcores);
  if (each.file) {
    // The file's own name is not followed, because a device's link is more stable than its target.
    const std::filesystem::path name = resolved_path(config.file.parent_path()) / config.file.filename();
    space.uuid = nvme::uuid_from_name(fmt::format("{} {} {}", nqn, name.native(), each.file->birth_time()));
    space.storage = each.file;
  } else {
    const auto memory = std::make_shared<Buffer>(setup.allocator.allocate(each.size));
    std::ranges::fill(memory->bytes(), 0);  // otherwise the lcore would take the page faults
    space.uuid = nvme::uuid_from_name(fmt::format("{} {}", nqn, each.id));
    space.memory = memory->bytes();
    space.storage = memory;
  }
  return std::make_shared<nvme::Namespace>(space);
}

nvme::Subsystem open_subsystem(const SubsystemConfig& config, const CatalogSetup& setup) {
  const nvme::Subsystem* earlier = setup.running.find(config.nqn);
  const nvme::Namespaces running = earlier != nullptr ? earlier->namespaces : nvme::Namespaces();
  std::vector<PendingNamespace> pending;
  pending.reserve(config.namespaces.size());
  for (const NamespaceConfig& space : config.namespaces) pending.push_back({.config = space, .size = space.size});
  match_running(pending, running);
  for (PendingNamespace& each : pending)
    if (!each.config.file.empty()) open_backing_file(each, setup);
  choose_ids(pending, config.nqn, running);

  nvme::Subsystem subsystem{.nqn = config.nqn, .allow = config.allow.subnets, .hosts = config.hosts};
  for (const PendingNamespace& each : pending) subsystem.namespaces.push_back(make_namespace(each, config.nqn, setup));
  std::ranges::sort(subsystem.namespaces, {}, &nvme::Namespace::id);
  return subsystem;
}

void check_namespace_memory(const std::vector<SubsystemConfig>& configs) {
  const std::uint64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::uint64_t total = 0;
  for (const SubsystemConfig& config : configs)
    for (const NamespaceConfig& space : config.namespaces) {
      total += space.file.empty() ? space.size : 0;
      if (total > installed / 8 * 7)
        throw std::invalid_argument(
            fmt::format("{}: the namespaces come to {}, and this machine has {} MiB; use a file", space.origin,
                        format_size(total), installed >> 20));
    }
}

}  // namespace

std::shared_ptr<const nvme::Catalog> open_subsystems(const std::vector<SubsystemConfig>& configs,
                                                     const CatalogSetup& setup) {
  check_namespace_memory(configs);
  auto catalog = std::make_shared<nvme::Catalog>(
      nvme::Catalog{.ports = setup.addresses, .generation = setup.running.generation + 1});
  for (const SubsystemConfig& config : configs) catalog->subsystems.push_back(open_subsystem(config, setup));
  return catalog;
}

void commit_subsystems(const std::vector<SubsystemConfig>& configs, const nvme::Catalog& catalog) {
  for_each_namespace(catalog, [&](const nvme::Subsystem& subsystem, const nvme::Namespace& space, const auto& file) {
    if (!file) return;
    file->expect_size(space.size());
    const auto& listed = configs[&subsystem - catalog.subsystems.data()].namespaces;
    const auto config = std::ranges::find(listed, file->path(), &NamespaceConfig::file);
    if (!file->store_id(subsystem.nqn, space.id) && !config->id && config - listed.begin() + 1 != space.id)
      log::error(fmt::format("{}: write `id = {}` here, or the namespace will have another after a restart",
                             config->origin, space.id));
  });
}

}  // namespace uroce::daemon

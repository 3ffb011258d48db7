#include "regions.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/base/text.hpp>

namespace uroce::daemon {
namespace {

void check_region_file(const RegionConfig& config, FileChanges& changes) {
  const std::uint64_t size = changes.check_mapping(config.file, config.size, config.is_writable());
  if (config.address + (size - 1) < config.address)
    throw std::runtime_error("it would run past the last address; start it lower");
}

void open_file(Region& region, const Region* earlier, FileChanges& changes) {
  const RegionConfig& config = region.config;
  const bool is_same = earlier != nullptr && earlier->file && earlier->config.file == config.file &&
                       earlier->file->is_intact() && earlier->bytes().size() == config.size &&
                       earlier->config.is_writable() == config.is_writable();
  changes.note(config.file, config.size);
  region.file = is_same ? earlier->file : std::make_shared<MappedFile>(config.file, config.size, config.is_writable());
}

void open_memory(Region& region, const Region* earlier, Allocator& allocator) {
  if (earlier != nullptr && earlier->memory) {
    region.memory = earlier->memory;
    return;
  }
  region.memory = std::make_shared<Buffer>(allocator.allocate(region.config.size));
  // Otherwise the lcore would take the page faults.
  std::ranges::fill(region.bytes(), 0);
}

/// Before anything is allocated or created.
void check_memory(const std::vector<RegionConfig>& configs, const Regions& running) {
  const std::uint64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::uint64_t total = 0;
  for (const RegionConfig& config : configs) {
    const auto earlier = running.find(config.name);
    if (earlier != running.end() && earlier->second.memory &&
        (config.size != earlier->second.bytes().size() || !config.file.empty()))
      throw std::invalid_argument(fmt::format(
          "{}: region \"{}\" would lose its contents if its size or `file` changed; restart, or give it a new name",
          config.origin, config.name));
    total += config.file.empty() ? config.size : 0;
    if (total > installed / 8 * 7)
      throw std::invalid_argument(fmt::format("{}: the regions come to {}, and this machine has {} MiB; use a file",
                                              config.origin, format_size(total), installed >> 20));
  }
}

/// Calls `action(config, region, earlier)` for each region, and names the region in an error.
void for_each_region(const std::vector<RegionConfig>& configs, Regions& regions, const Regions& running,
                     auto&& action) {
  for (const RegionConfig& config : configs) {
    const auto found = running.find(config.name);
    try {
      action(config, regions[config.name], found != running.end() ? &found->second : nullptr);
    } catch (const std::runtime_error& failure) {
      throw std::runtime_error(fmt::format("{}: region \"{}\": {}", config.origin, config.name, failure.what()));
    }
  }
}

}  // namespace

std::string Region::error() const {
  return broken() ? fmt::format("{} {}; mend that, and reload", config.file.native(), file->fault()) : "";
}

Access Region::remote_access() const {
  if (!config.is_writable()) return config.access;
  return config.access | Access::flush_global | (file ? Access::flush_persistent : Access::none);
}

bool Region::continues(const Region& earlier) const {
  const bool same_bytes = file && earlier.file ? file->is_same_file(*earlier.file) : memory == earlier.memory;
  return same_bytes && !earlier.broken() && rkey == earlier.rkey && config.address == earlier.config.address;
}

Regions open_regions(const std::vector<RegionConfig>& configs, const Regions& running, Allocator& allocator,
                     FileChanges& changes) {
  check_memory(configs, running);
  std::set<std::uint32_t> keys;
  for (const RegionConfig& config : configs)
    if (config.rkey) keys.insert(*config.rkey);
  const Entropy entropy = system_entropy();

  Regions regions;
  for_each_region(configs, regions, running, [&](const RegionConfig& config, Region& region, const Region* earlier) {
    region.config = config;
    region.rkey = config.rkey.value_or(earlier != nullptr && !earlier->config.rkey ? earlier->rkey : entropy());
    while (!config.rkey && !keys.insert(region.rkey).second) region.rkey = entropy();
    config.file.empty() ? open_memory(region, earlier, allocator) : check_region_file(config, changes);
  });
  for_each_region(configs, regions, running, [&](const RegionConfig& config, Region& region, const Region* earlier) {
    if (!config.file.empty()) open_file(region, earlier, changes);
  });
  return regions;
}

}  // namespace uroce::daemon

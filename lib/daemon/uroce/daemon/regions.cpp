#include "regions.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/base/text.hpp>

#include "dma_buf_socket.hpp"

namespace uroce::daemon {
namespace {

void check_last_address(const RegionConfig& config, std::uint64_t size) {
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
  // The lcores go on taking notices during a reload, and the file may have no attribute to keep the length in.
  if (!is_same && earlier != nullptr && earlier->file && !earlier->broken() &&
      region.file->is_same_file(*earlier->file) &&
      (earlier->config.is_writable() || region.file->stored->get().end == StoredLength::everything))
    region.file->stored = earlier->stored;
  region.stored = region.file->stored;
}

/// The owner of a dma-buf need not stay: a region keeps its buffer until another is handed over.
void open_dma_buf(Region& region, const Region* earlier) {
  const RegionConfig& config = region.config;
  region.dma_buf = fetch_dma_buf(config.dma_buf);
  if (!region.dma_buf && earlier != nullptr && earlier->config.dma_buf == config.dma_buf)
    region.dma_buf = earlier->dma_buf;
  if (!region.dma_buf)
    throw std::runtime_error(
        fmt::format("nothing hands over a dma-buf at {}; start the buffer's owner first", config.dma_buf.native()));
  if (const std::size_t size = region.dma_buf->bytes().size(); config.size > size)
    throw std::runtime_error(fmt::format("its dma-buf has only {}; lower `size`, or leave it out", format_size(size)));
  if (config.is_writable() && !region.dma_buf->is_writable())
    throw std::runtime_error("its dma-buf is read-only; export it for writing, or allow only `read`");
  check_last_address(config, region.bytes().size());
  if (earlier != nullptr && earlier->dma_buf && region.dma_buf->is_same_buffer(*earlier->dma_buf))
    region.stored = earlier->stored;
  else
    region.stored->set({region.bytes().size()});
}

void open_memory(Region& region, const Region* earlier, Allocator& allocator) {
  if (earlier != nullptr && earlier->memory) {
    region.memory = earlier->memory;
    region.stored = earlier->stored;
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
        (config.size != earlier->second.bytes().size() || !config.has_own_memory()))
      throw std::invalid_argument(
          fmt::format("{}: region \"{}\" would lose its contents if its size, `file` or `dmabuf` changed; restart, or "
                      "give it a new name",
                      config.origin, config.name));
    total += config.has_own_memory() ? config.size : 0;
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

MutableBytes Region::bytes() const {
  if (dma_buf) return config.size != 0 ? dma_buf->bytes().first(config.size) : dma_buf->bytes();
  return file ? file->bytes() : memory->bytes();
}

std::string Region::error() const {
  if (!broken()) return "";
  if (file) return fmt::format("{} {}; mend that, and reload", config.file.native(), file->fault());
  return fmt::format("its dma-buf could not be synced ({}); hand it over again, and reload",
                     std::generic_category().message(dma_buf->failure()));
}

Access Region::remote_access() const {
  if (!config.is_writable()) return config.access;
  return config.access | Access::flush_global | (file ? Access::flush_persistent : Access::none);
}

bool Region::continues(const Region& earlier) const {
  const bool same_bytes = (file && earlier.file && file->is_same_file(*earlier.file)) ||
                          (dma_buf && earlier.dma_buf && dma_buf->is_same_buffer(*earlier.dma_buf)) ||
                          (memory && memory == earlier.memory);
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
    if (config.has_own_memory())
      open_memory(region, earlier, allocator);
    else if (config.file.empty())
      open_dma_buf(region, earlier);
    else
      check_last_address(config, changes.check_mapping(config.file, config.size, config.is_writable()));
  });
  for_each_region(configs, regions, running, [&](const RegionConfig& config, Region& region, const Region* earlier) {
    if (!config.file.empty()) open_file(region, earlier, changes);
  });
  return regions;
}

}  // namespace uroce::daemon

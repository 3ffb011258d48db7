#pragma once

#include <uroce/daemon/config.hpp>
#include <uroce/daemon/file_changes.hpp>
#include <uroce/daemon/mapped_file.hpp>
#include <uroce/dmabuf/dma_buf.hpp>

namespace uroce::daemon {

/// A configured region, with its memory and key. All lcores share it.
struct Region {
  RegionConfig config{};
  std::uint32_t rkey = 0;
  // One of these three.
  std::shared_ptr<MappedFile> file{};
  std::shared_ptr<Buffer> memory{};
  std::shared_ptr<DmaBuf> dma_buf{};
  std::shared_ptr<StoredLength> stored = std::make_shared<StoredLength>();

  MutableBytes bytes() const;
  /// How much `get` reads by default.
  std::uint64_t length() const { return std::min(stored->get().end.value_or(UINT64_MAX), bytes().size()); }
  bool is_unfinished() const { return stored->get().is_unfinished; }
  bool broken() const { return (file && file->broken()) || (dma_buf && dma_buf->failure() != 0); }
  /// Why it is broken, and the way out; or nothing.
  std::string error() const;
  /// With FLUSH, which goes with writing.
  Access remote_access() const;
  /// Whether a peer that was offered `earlier` still reaches the same bytes.
  bool continues(const Region& earlier) const;
};

using Regions = std::map<std::string, Region, std::less<>>;

/// A region that is in `running` keeps its memory and key. It changes no file until all have been checked. Errors
/// name the configuration's line.
Regions open_regions(const std::vector<RegionConfig>& configs, const Regions& running, Allocator& allocator,
                     FileChanges& changes);

}  // namespace uroce::daemon

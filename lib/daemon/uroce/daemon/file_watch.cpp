#include "file_watch.hpp"

#include <sys/inotify.h>

#include <array>

#include <uroce/base/resolved_path.hpp>

namespace uroce::daemon {

FileWatch::FileWatch(const std::vector<std::shared_ptr<MappedFile>>& files)
    : files_(files), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  for (const auto& file : files_) {
    watch_path(file->path(), *file);
    if (const std::filesystem::path target = resolved_path(file->path()); target != file->path())
      watch_path(target, *file);
  }
}

/// Any folder or link on the way to a file may be moved too.
void FileWatch::watch_path(std::filesystem::path path, const MappedFile& file) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    std::error_code ignored;
    // Losing a name changes a file's attributes. A folder would report these for every file in it.
    const std::uint32_t changes = is_directory(symlink_status(path, ignored)) ? 0 : IN_ATTRIB | IN_MODIFY;
    const int watch = inotify_add_watch(inotify_.get(), path.c_str(), changes | IN_MOVE_SELF | IN_DONT_FOLLOW);
    if (watch >= 0)
      by_watch_.emplace(watch, &file);
    else if (errno != EACCES && errno != ENOENT)
      is_complete_ = false;
  }
}

void FileWatch::poll() const {
  constexpr std::size_t most_reads = 64;  // empties a queue of the kernel's usual length
  std::array<std::uint8_t, 4096> events;
  const ssize_t size = read(inotify_.get(), events.data(), events.size());
  if (size <= 0) return;
  if (static_cast<std::size_t>(size) > events.size() / 2) {
    // With so many events, some may have been lost.
    for (std::size_t reads = 0; reads < most_reads; ++reads)
      if (read(inotify_.get(), events.data(), events.size()) <= 0) break;
    for (const auto& file : files_) file->verify();
    return;
  }
  // The events have no names after them, because none is about a folder's entry.
  for (std::size_t at = 0; at < static_cast<std::size_t>(size); at += sizeof(inotify_event)) {
    const auto [first, end] = by_watch_.equal_range(load<int>(&events[at + offsetof(inotify_event, wd)]));
    for (auto each = first; each != end; ++each) each->second->verify();
  }
}

}  // namespace uroce::daemon

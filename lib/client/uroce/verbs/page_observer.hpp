#pragma once

#include <cstdint>

#include <uroce/memory/changed_pages.hpp>

// A NIC's driver pins registered pages, and a library cannot. So the preloaded hooks (page_hooks.cpp) tell libibverbs
// when the program takes such pages away, and their keys then stop reaching them.
namespace uroce::verbs {

/// Whole pages. Empty unless `start < end`.
struct PageRange {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

class PageObserver {
 public:
  /// Whether a region covers any of it. It takes no lock.
  virtual bool is_registered(PageRange range) const = 0;

  /// Between these the engine touches no memory. The thread may be inside a verbs call already.
  virtual void lock() = 0;
  virtual void unlock() = 0;

  // These need the lock.
  virtual void on_changed(const memory::ChangedPages& change) = 0;
  /// After a call that does not say what it unmapped.
  virtual void find_unmapped_pages() = 0;

 protected:
  ~PageObserver() = default;
};

}  // namespace uroce::verbs

/// Defined by the hooks, so it is null in a program that has not preloaded them. A null `observer` ends the reports.
extern "C" [[gnu::weak, gnu::visibility("default")]] void uroce_observe_pages(uroce::verbs::PageObserver* observer);
/// While it is paused, the calling thread's hooks call no observer, and its frees wait until afterwards.
extern "C" [[gnu::weak, gnu::visibility("default")]] void uroce_pause_hooks(bool is_paused);

namespace uroce::verbs {

/// A hook may have to take all of the device's locks, which a thread that holds only some lock must not try.
inline void pause_hooks(bool is_paused) {
  if (uroce_pause_hooks != nullptr) uroce_pause_hooks(is_paused);
}

}  // namespace uroce::verbs

#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "page_observer.hpp"

// What the hooks on the system's calls (page_hooks.cpp) and on malloc's (heap_hooks.cpp) share. They may run before any
// constructor, and inside an allocator.
#pragma GCC visibility push(hidden)
namespace uroce::verbs::hooks {

inline constinit std::atomic<PageObserver*> page_observer = nullptr;
/// An outer hook has the lock, and reports for what it calls.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_inside_hook = false;

inline PageObserver* active_observer() {
  return is_inside_hook ? nullptr : page_observer.load(std::memory_order_acquire);
}

/// The function that a hook stands in front of. A guarded static would call back into the hooks.
inline void* find_original(std::atomic<void*>& known, const char* name) {
  if (known.load(std::memory_order_relaxed) == nullptr) known.store(dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
  return known.load(std::memory_order_relaxed);
}

inline std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::uintptr_t page_down(std::uintptr_t address) { return address & -std::uintptr_t(getpagesize()); }
inline std::uintptr_t page_up(std::uintptr_t address) { return page_down(address + getpagesize() - 1); }

/// Keeps the engine from running, from before a change to the pages until it has been reported.
class PageChange {
 public:
  /// Does nothing with a null observer.
  explicit PageChange(PageObserver* observer) : observer_(observer) {
    if (observer_ == nullptr) return;
    is_inside_hook = true;
    observer_->lock();
  }
  /// Does nothing unless some of these pages are registered.
  explicit PageChange(PageRange at_risk, PageRange also = {}) : PageChange(observer_of(at_risk, also)) {}
  PageChange(const PageChange&) = delete;
  PageChange& operator=(const PageChange&) = delete;
  ~PageChange() {
    if (observer_ == nullptr) return;
    observer_->unlock();
    is_inside_hook = false;
  }

  explicit operator bool() const { return observer_ != nullptr; }

  void report(PageRange range, memory::PageState state = memory::PageState::unmapped) const {
    if (observer_ != nullptr && observer_->is_registered(range)) observer_->on_changed({range.start, range.end, state});
  }
  void find_unmapped_pages() const {
    const int error = errno;
    if (observer_ != nullptr) observer_->find_unmapped_pages();
    errno = error;
  }

 private:
  static PageObserver* observer_of(PageRange one, PageRange other) {
    PageObserver* observer = active_observer();
    return observer != nullptr && (observer->is_registered(one) || observer->is_registered(other)) ? observer : nullptr;
  }

  PageObserver* observer_;
};

}  // namespace uroce::verbs::hooks
#pragma GCC visibility pop

/// In `hooks`: declares `hooked_NAME`, which programs get when they call NAME.
#define UROCE_HOOK(Result, name, ...)                        \
  inline constinit std::atomic<void*> next_##name = nullptr; \
  extern "C" Result hooked_##name(__VA_ARGS__) __asm__(#name)
#define UROCE_ORIGINAL(name) reinterpret_cast<decltype(&hooked_##name)>(find_original(next_##name, #name))

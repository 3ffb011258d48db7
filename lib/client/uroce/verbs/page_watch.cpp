#include "page_watch.hpp"

#include <sys/mman.h>

#include <uroce/base/valgrind.hpp>

#include "call.hpp"

namespace uroce::verbs {
namespace {

bool is_mapped(std::uintptr_t start, std::size_t size) {
  void* const first = reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
  return unseen_by_valgrind([&] { return msync(first, size, MS_ASYNC); }) == 0 || errno != ENOMEM;
}

}  // namespace

void PageWatch::start() {
  if (uroce_observe_pages != nullptr) uroce_observe_pages(this);
}

void PageWatch::stop() {
  if (uroce_observe_pages != nullptr) uroce_observe_pages(nullptr);
}

void PageWatch::lock() { taken_locks_ = devices_.mutex().lock_missing(); }

void PageWatch::unlock() { devices_.mutex().unlock(std::exchange(taken_locks_, {})); }

void PageWatch::on_changed(const memory::ChangedPages& change) {
  OnDemandPages::all().drop({change.start, change.end});
  if (!RegisteredPages::all().overlaps({change.start, change.end})) return;
  for (Session* session : devices_.sessions()) session->device().engine().environment().keys.on_pages_changed(change);
}

void PageWatch::find_unmapped_pages() {
  const NoCancellation uninterrupted;
  OnDemandPages::all().drop({0, UINTPTR_MAX});
  const std::size_t page = getpagesize();
  const auto check_region = [&](const Mr& mr) {
    if (!mr.pages || (mr.access & IBV_ACCESS_ON_DEMAND) != 0) return;
    const auto [first, end] = *mr.pages;
    if (is_mapped(first, end - first)) return;
    for (std::uintptr_t at = first; at < end; at += page) {
      const std::uintptr_t start = at;
      while (at < end && !is_mapped(at, page)) at += page;
      if (at != start) on_changed({start, at});
    }
  };
  for (Session* session : devices_.sessions()) session->objects().mrs.for_each(check_region);
}

}  // namespace uroce::verbs

#pragma once

#include "device_lock.hpp"
#include "objects.hpp"
#include "on_demand_pages.hpp"
#include "page_observer.hpp"

namespace uroce::verbs {

/// The preloaded hooks report changes to registered pages here. It marks those pages, so that no key reaches them.
class PageWatch final : public PageObserver, Pinned {
 public:
  PageWatch(DeviceLock& mutex, const Objects& objects, memory::KeyTable& keys)
      : mutex_(mutex), objects_(objects), keys_(keys) {}

  /// Until then, the hooks only pass calls on.
  void start();
  /// For a forked child, where the mutex stays locked.
  static void stop();

  bool is_registered(PageRange range) const override {
    return RegisteredPages::all().overlaps(range) || OnDemandPages::all().overlaps(range);
  }
  void lock() override;
  void unlock() override;
  void on_changed(const memory::ChangedPages& change) override;
  void find_unmapped_pages() override;

 private:
  DeviceLock& mutex_;
  const Objects& objects_;
  memory::KeyTable& keys_;
  /// Those that the thread did not hold already, as it may inside a verbs call.
  unsigned taken_locks_ = 0;
};

}  // namespace uroce::verbs

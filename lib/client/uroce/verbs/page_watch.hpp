#pragma once

#include "device_lock.hpp"
#include "on_demand_pages.hpp"
#include "page_observer.hpp"
#include "registered_pages.hpp"

namespace uroce::verbs {

class DeviceSet;

/// The preloaded hooks report changes to registered pages here. It marks those pages, so that no key of any device
/// reaches them.
class PageWatch final : public PageObserver, Pinned {
 public:
  explicit PageWatch(DeviceSet& devices) : devices_(devices) {}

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
  DeviceSet& devices_;
  /// Those that the thread did not hold already, as it may inside a verbs call.
  ProcessLock::Taken taken_locks_{};
};

}  // namespace uroce::verbs

#pragma once

#include <uroce/daemon/mapped_file.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce::daemon {

/// An lcore's link. From when a region's file breaks until the lcore has withdrawn the region, it sends nothing: its
/// frames might carry zeros for data, or acknowledge writes that went nowhere.
class WorkerLink : public TapLink {
 public:
  explicit WorkerLink(std::unique_ptr<Link> inner) : TapLink(std::move(inner), nullptr) {}

  void send(std::size_t count, Time now) override { TapLink::send(is_blocked() ? 0 : count, now); }

  bool is_blocked() const { return MappedFile::breaks() != handled_breaks_; }
  void resume_after(unsigned breaks) { handled_breaks_ = breaks; }

 private:
  unsigned handled_breaks_ = 0;
};

}  // namespace uroce::daemon

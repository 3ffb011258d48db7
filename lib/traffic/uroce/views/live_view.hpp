#pragma once

#include <functional>

#include <uroce/base/pinned.hpp>
#include <uroce/results/report.hpp>

namespace uroce::views {

/// A few lines about a run on standard error, if that is a terminal: redrawn in place, and gone at the end.
class LiveView : Pinned {
 public:
  explicit LiveView(const scenario::Run& run);
  ~LiveView();

  bool is_shown() const { return is_shown_; }
  /// Calls `summarise` only when a redraw is due, which is so seldom that it takes at most 5% of the time.
  void update(const std::function<Json()>& summarise);

 private:
  Time end_;
  bool is_shown_;
  bool has_drawn_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace uroce::views

#pragma once

#include <functional>

#include <uroce/daemon/event_ring.hpp>

namespace uroce::monitor {

/// Reads a daemon's event ring, and goes on with the ring that takes its place after a restart.
class EventFollower {
 public:
  /// Throws std::runtime_error if `path` is not a ring.
  EventFollower(std::string path, std::function<void(std::string_view)> on_note);

  /// Appends up to `most` events as JSON lines, and returns how many. If there are none, it sleeps for a moment.
  std::size_t append_json(std::string& lines, std::size_t most);

 private:
  /// False while the new ring is missing or half made.
  bool open_new_ring();

  std::string path_;
  std::function<void(std::string_view)> on_note_;
  std::unique_ptr<daemon::EventRing> ring_ = std::make_unique<daemon::EventRing>(path_);
  std::unique_ptr<daemon::EventReader> reader_ = std::make_unique<daemon::EventReader>(*ring_);
  bool has_reported_loss_ = false;
};

}  // namespace uroce::monitor

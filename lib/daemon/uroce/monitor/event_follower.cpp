#include "event_follower.hpp"

#include <thread>
#include <utility>

namespace uroce::monitor {

EventFollower::EventFollower(std::string path, std::function<void(std::string_view)> on_note)
    : path_(std::move(path)), on_note_(std::move(on_note)) {
  on_note_("following " + path_);
}

std::size_t EventFollower::append_json(std::string& lines, std::size_t most) {
  // Checked before reading, so that the old ring's last events are not lost.
  const bool is_current = ring_->file().is_intact();
  const std::size_t count = reader_->append_json(lines, most);
  if (count != 0 || (!is_current && open_new_ring())) return count;
  if (!is_current && !std::exchange(has_reported_loss_, true))
    on_note_(path_ + " is gone; waiting for uroced to restart");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return 0;
}

bool EventFollower::open_new_ring() try {
  ring_ = std::make_unique<daemon::EventRing>(path_);
  reader_ = std::make_unique<daemon::EventReader>(*ring_, true);
  has_reported_loss_ = false;
  return true;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace uroce::monitor

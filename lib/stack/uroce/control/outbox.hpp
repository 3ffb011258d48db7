#pragma once

#include <deque>
#include <vector>

#include <uroce/control/messages.hpp>

namespace uroce::control {

struct ControlFrame {
  std::uint16_t link = 0;
  std::vector<std::uint8_t> bytes{};
};

/// The frames and notices that the control plane has produced, until its caller takes them.
struct Outbox {
  static constexpr std::size_t max_frames = 4096;

  /// A frame that finds no room is lost, as on a wire: every control protocol retries.
  void send(std::uint16_t link, std::vector<std::uint8_t> frame) {
    if (frames.size() < max_frames) frames.push_back({link, std::move(frame)});
  }

  std::deque<ControlFrame> frames;
  std::deque<Notice> notices;
};

}  // namespace uroce::control

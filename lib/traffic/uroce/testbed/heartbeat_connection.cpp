#include "watched_line.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

namespace uroce::testbed {

std::optional<Message> WatchedLine::receive() {
  if (lost_) return std::nullopt;
  const Time now = steady_now();
  // What has held up this process, such as Ctrl-Z, may have held up the other too.
  silence_ += std::min(now - std::exchange(looked_at_, now), 2 * beat);
  if (now >= next_beat_ && !line_.has_unsent()) {
    line_.send({});
    next_beat_ = now + beat;
  }
  while (std::optional<Message> message = line_.receive()) {
    silence_ = {};
    lost_ = message->kind == Message::Kind::lost;
    if (message->kind != Message::Kind::alive) return message;
  }
  if (silence_ < patience) return std::nullopt;
  lost_ = true;
  return Message{Message::Kind::lost, fmt::format("it has been silent for {:.1f} s", to_seconds(silence_))};
}

void drain(Line& line) {
  for (const Time end = steady_now() + WatchedLine::usual_patience; line.has_unsent() && steady_now() < end;) {
    line.receive();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace uroce::testbed

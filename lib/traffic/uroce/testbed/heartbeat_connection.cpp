#include "heartbeat_connection.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

namespace uroce::testbed {

std::optional<Message> HeartbeatConnection::receive() {
  if (lost_) return std::nullopt;
  const Time now = steady_now();
  // What has held up this process, such as Ctrl-Z, may have held up the other too.
  silence_ += std::min(now - std::exchange(polled_at_, now), 2 * heartbeat_interval);
  if (now >= next_heartbeat_ && !connection_.has_unsent()) {
    connection_.send({});
    next_heartbeat_ = now + heartbeat_interval;
  }
  while (std::optional<Message> message = connection_.receive()) {
    silence_ = {};
    lost_ = message->kind == Message::Kind::lost;
    if (message->kind != Message::Kind::alive) return message;
  }
  if (silence_ < timeout) return std::nullopt;
  lost_ = true;
  return Message{Message::Kind::lost, fmt::format("it has been silent for {:.1f} s", to_seconds(silence_))};
}

void drain(ControlConnection& connection) {
  for (const Time end = steady_now() + HeartbeatConnection::usual_timeout;
       connection.has_unsent() && steady_now() < end;) {
    connection.receive();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace uroce::testbed

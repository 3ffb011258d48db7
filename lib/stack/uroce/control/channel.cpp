#include "channel.hpp"

namespace uroce::control {

bool InlineChannel::pass_frame(std::uint16_t link, Bytes frame) {
  if (frames_.size() >= Outbox::max_frames) return false;
  frames_.push_back({link, {frame.begin(), frame.end()}});
  return true;
}

Time InlineChannel::poll(Time now, Receiver& receiver) {
  for (; !requests_.empty(); requests_.pop_front()) plane_.on_request(requests_.front(), now);
  for (; !frames_.empty(); frames_.pop_front()) plane_.on_frame(frames_.front().link, frames_.front().bytes, now);
  const Time deadline = plane_.poll(now);

  auto& [frames, notices] = plane_.outbox();
  for (; !notices.empty(); notices.pop_front()) receiver.on_notice(notices.front());
  while (!frames.empty() && receiver.on_frame(frames.front().link, frames.front().bytes)) frames.pop_front();
  return requests_.empty() ? deadline : now;
}

}  // namespace uroce::control

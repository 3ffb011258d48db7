#include "sim_link.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <thread>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/base/unix_address.hpp>

namespace uroce::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t time_bytes = 8;
constexpr std::size_t max_queued_frames = 4096;
/// A program sees a completion in one poll, and what it then posts may leave only in the next.
constexpr int quiet_polls = 3;
constexpr Time latest_time = std::chrono::days(365);

Time real_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

SimLink::SimLink(const std::string& path, MacAddress mac) : mac_(mac) {
  for (const Time end = real_now() + 20s;; std::this_thread::sleep_for(10ms)) {
    socket_ = FileDescriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (call_with_path(connect, socket_, path)) break;
    const bool may_come = errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN;
    if (!may_come || real_now() > end || stop_requested != 0)
      throw_errno(fmt::format("no simulator listens on {}; start it first, with a SOCK_SEQPACKET socket there",
                              printable(path)));
  }
  // A timer that started before the first time is known would fire at once.
  while (up() && polls_left_ == 0 && stop_requested == 0) read_turn();
}

std::span<const Frame> SimLink::receive(Time /*now*/) {
  delivered_.clear();
  received_.clear();
  // With no simulator, time must go on for timeouts to end the command.
  if (stop_requested != 0 && up()) hang_up();
  if (!up()) {
    const Time before = std::exchange(real_time_, real_now());
    *clock_ = clock_->load() + (real_time_ - before);
    return {};
  }
  if (polls_left_ == 0) {
    write_queued();
    read_turn();
    return {};  // this poll still has the old time
  }
  for (; !incoming_.empty() && delivered_.size() < max_burst; incoming_.pop_front()) {
    Message& message = delivered_.emplace_back(std::move(incoming_.front()));
    received_.push_back({message.data(), static_cast<std::uint32_t>(message.size())});
    // The engine may read a little past a frame's end.
    message.resize(max_frame_bytes);
    received_.back().data = message.data();
  }
  polls_left_ = received_.empty() ? polls_left_ - 1 : quiet_polls;
  if (polls_left_ == 0) queue({});
  write_queued();
  return received_;
}

void SimLink::read_turn() {
  pollfd readable{socket_.get(), POLLIN, 0};
  if (poll(&readable, 1, 1) <= 0) return;
  std::array<std::uint8_t, time_bytes + max_frame_bytes> message{};
  for (std::size_t count = 0; count < max_queued_frames && polls_left_ == 0; ++count) {
    const ssize_t size = recv(socket_.get(), message.data(), message.size(), MSG_TRUNC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (std::cmp_less(size, time_bytes)) {
      hang_up();
      return;
    }
    if (size == time_bytes) {
      const Time told(std::min<std::uint64_t>(load_be64(message.data()), latest_time.count()));
      *clock_ = std::max(clock_->load(), told);
      polls_left_ = quiet_polls;
    } else if (std::cmp_greater(size, message.size()) || incoming_.size() == max_queued_frames) {
      ++losses_.rx_missed;
    } else {
      incoming_.emplace_back(message.begin() + time_bytes, message.begin() + size);
    }
  }
}

void SimLink::write_queued() {
  // What the engine sends out of turn waits for the next turn.
  const auto turn_end = std::ranges::find(outgoing_, time_bytes, &Message::size);
  auto count = turn_end - outgoing_.begin() + 1;
  if (turn_end == outgoing_.end()) count = polls_left_ != 0 ? std::ssize(outgoing_) : 0;
  for (; count > 0 && up(); --count, outgoing_.pop_front())
    if (::send(socket_.get(), outgoing_.front().data(), outgoing_.front().size(), MSG_NOSIGNAL) < 0) {
      if (errno != EAGAIN && errno != EINTR) hang_up();
      return;
    }
}

void SimLink::queue(Bytes frame) {
  Message& message = outgoing_.emplace_back(time_bytes + frame.size());
  store_be64(message.data(), clock_->load().count());
  std::ranges::copy(frame, message.begin() + time_bytes);
}

void SimLink::hang_up() {
  socket_ = {};
  real_time_ = real_now();
}

std::span<Frame> SimLink::reserve(Time /*now*/) {
  if (up() && outgoing_.size() >= max_queued_frames) return {};
  for (std::size_t index = 0; index < max_burst; ++index) reserved_.at(index) = {&buffers_[index * max_frame_bytes]};
  return reserved_;
}

void SimLink::send(std::size_t count, Time /*now*/) {
  if (!up()) {
    losses_.tx_discarded += count;
    return;
  }
  for (const Frame& frame : std::span(reserved_).first(count)) queue(frame.bytes());
  if (count != 0 && polls_left_ != 0) polls_left_ = quiet_polls;
}

void SimLink::prepare_to_sleep(SleepPlan& plan) { plan.wake_within(up() ? Duration{} : SleepPlan::unannounced); }

}  // namespace uroce::sim

#include "stream.hpp"

#include <fmt/format.h>

#include <limits>
#include <stdexcept>

namespace uroce::traffic {
namespace {

/// So that a step is short, however many QPs there are. It also refills each QP that has just completed something,
/// while that QP is in the cache.
constexpr std::size_t batches_per_step = 8;

}  // namespace

Stream::Stream(Workspace& workspace, Time now)
    : Driver(workspace, now),
      lanes_(space.plan.qps),
      ready_(space.plan.qps),
      requests_per_message_(space.layout.doorbell ? 2 : 1),
      requests_vary_(space.plan.verify || space.layout.immediate || space.plan.operation == BenchOperation::atomic ||
                     space.plan.transport == QpType::ud),
      count_(space.plan.count != 0 ? space.plan.count : std::numeric_limits<std::uint64_t>::max()),
      limit_(space.layout.rounds ? std::min<std::uint64_t>(count_, space.layout.depth) : count_),
      nanoseconds_per_message_(space.plan.rate > 0 ? 8e9 * space.plan.size / space.plan.rate : 0) {
  for (std::uint32_t i = 0; i < space.layout.batch; ++i) {
    requests_.push_back(space.first_request());
    if (space.layout.doorbell) requests_.push_back({.opcode = Opcode::send, .signaled = false});
  }
  for (std::uint32_t qp = 0; qp < lanes_.size(); ++qp) enlist_if_ready(qp);
}

Time Stream::step(std::span<const Completion> completions, Time now) {
  for (const Completion& completion : completions)
    if (const RequestId id = RequestId::unpack(completion.id); !id.is_receive) on_completion(id, now);
  if (now >= end) stop();
  if (stopped) return never;

  // A message leaves at the end of its share of time, so that a run of any length has the rate.
  std::uint64_t allowed = std::numeric_limits<std::uint64_t>::max();
  if (nanoseconds_per_message_ > 0)
    allowed = static_cast<std::uint64_t>(static_cast<double>((now - start).count()) / nanoseconds_per_message_);
  const std::size_t most = batches_per_step + completions.size();
  for (std::size_t batch = 0; batch < most && !ready_.empty() && posted_ < allowed; ++batch) {
    const std::uint32_t qp = ready_.front();
    ready_.pop();
    lanes_[qp].is_ready = false;
    post(qp, std::min<std::uint64_t>(room(lanes_[qp]), allowed - posted_), now);
    enlist_if_ready(qp);
  }
  if (ready_.empty()) return end;
  const double next = std::min(static_cast<double>(posted_ + 1) * nanoseconds_per_message_, 1e18);
  return posted_ < allowed ? now : std::min(end, start + Duration(static_cast<std::int64_t>(next) + 1));
}

bool Stream::finished() const {
  return posted_ == tally.completed && (stopped || (ready_.empty() && limit_ == count_));
}

bool Stream::awaits_round() const { return !stopped && limit_ < count_ && tally.completed == limit_ * lanes_.size(); }

void Stream::next_round() {
  limit_ = std::min(count_, limit_ + space.layout.depth);
  for (std::uint32_t qp = 0; qp < lanes_.size(); ++qp) enlist_if_ready(qp);
}

void Stream::on_completion(RequestId id, Time now) {
  Lane& lane = lanes_[id.qp];
  if (space.plan.verify && !space.plan.pushes_data())
    for (std::uint32_t i = 0; i < id.value; ++i) check_result(id.qp, lane.completed + i);
  lane.completed += id.value;
  if (lane.completed == lane.timed_end) times.add(now - lane.timed_from);
  tally.completed += id.value;
  tally.elapsed = now - start;
  enlist_if_ready(id.qp);
}

void Stream::check_result(std::uint32_t qp, std::uint64_t message) const {
  const std::uint8_t* result = space.source(BenchLayout::slot(space.layout.source_slots, qp, message));
  if (space.plan.operation == BenchOperation::read) {
    const std::size_t slot = BenchLayout::slot(space.layout.target_slots, qp, message);
    verify({result, space.plan.size}, space.pattern(0, slot), qp, message);
  } else if (const auto found = load<std::uint64_t>(result); found != message) {
    throw std::runtime_error(
        fmt::format("wrong data on QP {}, message {}: the atomic found {}, expected {}", qp, message, found, message));
  }
}

std::uint32_t Stream::room(const Lane& lane) const {
  const std::uint64_t wanted = std::min<std::uint64_t>(space.layout.batch, limit_ - lane.posted);
  return lane.posted + wanted - lane.completed <= space.layout.depth ? wanted : 0;
}

void Stream::enlist_if_ready(std::uint32_t qp) {
  Lane& lane = lanes_[qp];
  if (lane.is_ready || room(lane) == 0) return;
  lane.is_ready = true;
  ready_.push() = qp;
}

void Stream::post(std::uint32_t qp, std::uint32_t count, Time now) {
  Lane& lane = lanes_[qp];
  if (requests_vary_)
    for (std::uint32_t i = 0; i < count; ++i) prepare(requests_[i * requests_per_message_], qp, lane.posted + i);
  const std::span<SendRequest> batch = std::span(requests_).first(count * requests_per_message_);
  batch.back().id = RequestId{false, qp, count}.packed();
  batch.back().signaled = true;
  space.endpoints[qp]->post(batch);
  batch.back().signaled = false;

  lane.posted += count;
  posted_ += count;
  if (lane.completed >= lane.timed_end) {
    lane.timed_end = lane.posted;
    lane.timed_from = now;
  }
}

void Stream::prepare(SendRequest& request, std::uint32_t qp, std::uint64_t message) const {
  const BenchLayout& layout = space.layout;
  std::uint8_t* source = space.source(BenchLayout::slot(layout.source_slots, qp, message));
  request.local = space.message_at(source);
  request.remote = space.peer_target + BenchLayout::slot(layout.target_slots, qp, message) * layout.slot_bytes;
  request.immediate = message;
  if (space.plan.transport == QpType::ud) request.target = space.endpoints[qp]->target();
  if (space.plan.compare_swap) {
    request.compare = message;
    request.operand = message + 1;
  }
  if (!space.plan.verify) return;
  if (space.plan.pushes_data()) space.pattern(qp, message).fill({source, space.plan.size});
  if (space.plan.operation == BenchOperation::atomic) store(source, ~message);
}

}  // namespace uroce::traffic

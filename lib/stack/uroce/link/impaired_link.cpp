#include "impaired_link.hpp"

namespace uroce {
namespace {

/// How long a reordered frame waits for others to overtake it.
constexpr Duration longest_hold = std::chrono::microseconds(50);

/// Loses the frames that an `ImpairedLink` with only `loss` would, but copies none, so that a benchmark through it
/// measures the recovery and not the impairment.
class LossyLink : public LinkWrapper {
 public:
  LossyLink(std::unique_ptr<Link> inner, const Impairment& impairment);

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override { return std::min(more_at_, LinkWrapper::deadline()); }

 private:
  void draw_losses(std::size_t count);

  double loss_;
  ImpairmentRandom outbound_;
  ImpairmentRandom inbound_;
  /// A bit for each of the next frames to be sent. Those that will be lost are built in `discard_`.
  std::uint64_t to_lose_ = 0;
  std::span<Frame> inner_buffers_;
  std::array<Frame, max_burst> buffers_;
  std::array<Frame, max_burst> arrived_;
  /// One for each place in a burst, because a capture still reads them.
  StagingBuffers discard_;
  /// The engine polls again at once after a full burst. One that has lost a frame here needs this deadline instead.
  Time more_at_ = never;
};

LossyLink::LossyLink(std::unique_ptr<Link> inner, const Impairment& impairment)
    : LinkWrapper(std::move(inner)),
      loss_(impairment.loss),
      outbound_(impairment, Direction::sent),
      inbound_(impairment, Direction::received) {
  draw_losses(max_burst);
}

std::span<const Frame> LossyLink::receive(Time now) {
  const std::span<const Frame> frames = inner().receive(now);
  more_at_ = frames.size() == max_burst ? now : never;
  std::size_t count = 0;
  for (const Frame& frame : frames)
    if (!inbound_.happens(loss_)) arrived_[count++] = frame;
  return std::span(arrived_).first(count);
}

std::span<Frame> LossyLink::reserve(Time now) {
  inner_buffers_ = inner().reserve(now);
  if (to_lose_ == 0) return inner_buffers_;
  for (std::size_t i = 0, kept = 0; i < inner_buffers_.size(); ++i)
    buffers_[i].data = (to_lose_ >> i & 1) != 0 ? discard_.first(max_burst)[i].data : inner_buffers_[kept++].data;
  return std::span(buffers_).first(inner_buffers_.size());
}

void LossyLink::send(std::size_t count, Time now) {
  std::size_t kept = to_lose_ == 0 ? count : 0;
  for (std::size_t i = 0; to_lose_ != 0 && i < count; ++i)
    if ((to_lose_ >> i & 1) == 0) inner_buffers_[kept++].size = buffers_[i].size;
  if (kept > 0) inner().send(kept, now);
  draw_losses(count);
}

void LossyLink::draw_losses(std::size_t count) {
  to_lose_ >>= count;
  for (std::size_t i = max_burst - count; i < max_burst; ++i) to_lose_ |= std::uint64_t{outbound_.happens(loss_)} << i;
}

}  // namespace

ImpairedLink::Lane::Lane(const Impairment& impairment, Direction direction)
    : impairment_(impairment), random_(impairment, direction) {}

void ImpairedLink::Lane::push(Bytes frame, Time now) {
  if (frame.empty() || random_.happens(impairment_.loss)) return;
  const bool mark = random_.happens(impairment_.ce);
  const bool corrupt = random_.happens(impairment_.corrupt);
  if (mark || corrupt) {
    altered_.assign(frame.begin(), frame.end());
    if (mark) force_congestion_mark(altered_);
    if (corrupt) {
      const std::uint64_t bit = random_.next() % (8 * altered_.size());
      altered_[bit / 8] ^= 1 << (bit % 8);
    }
    frame = altered_;
  }

  if (random_.happens(impairment_.duplicate)) line_.push(frame, now + impairment_.delay);
  if (random_.happens(impairment_.reorder) && held_until_ == never) {
    held_.assign(frame.begin(), frame.end());
    held_until_ = now + longest_hold;
    overtakers_ = 1 + random_.next() % 3;
    return;
  }
  line_.push(frame, now + impairment_.delay);
  if (held_until_ != never && --overtakers_ == 0) release_held(now);
}

void ImpairedLink::Lane::release_held(Time now) {
  line_.push(held_, now + impairment_.delay);
  held_until_ = never;
}

std::span<const Frame> ImpairedLink::Lane::take(Time now, std::size_t most) {
  if (now >= held_until_ && line_.room() > 0) release_held(now);
  return line_.take(now, most);
}

ImpairedLink::ImpairedLink(std::unique_ptr<Link> inner, const Impairment& impairment, Aim aim)
    : LinkWrapper(std::move(inner)),
      outbound_(impairment, Direction::sent),
      inbound_(impairment, Direction::received),
      aim_(std::move(aim)) {}

std::span<const Frame> ImpairedLink::receive(Time now) {
  send_due(now);
  // The inner link is emptied even when the lane is full: otherwise its deadline would stay due, and time stand still.
  const std::span<const Frame> arrived = inner().receive(now);
  if (spares_inbound_) return arrived;
  const std::size_t kept = std::min(arrived.size(), inbound_.room());
  missed_ += arrived.size() - kept;
  push(inbound_, Direction::received, arrived.first(kept), now);
  return inbound_.take(now, max_burst);
}

std::span<Frame> ImpairedLink::reserve(Time now) {
  send_due(now);
  return staging_.first(inner_full_ ? 0 : outbound_.room());
}

void ImpairedLink::send(std::size_t count, Time now) {
  push(outbound_, Direction::sent, staging_.first(count), now);
  send_due(now);
}

Time ImpairedLink::deadline() const {
  return std::min({LinkWrapper::deadline(), inbound_.deadline(), inner_full_ ? never : outbound_.deadline()});
}

LinkLosses ImpairedLink::losses() const {
  LinkLosses losses = LinkWrapper::losses();
  losses.rx_missed += missed_;
  return losses;
}

void ImpairedLink::push(Lane& lane, Direction direction, std::span<const Frame> frames, Time now) {
  for (const Frame& frame : frames)
    if (!aim_ || !aim_(frame.bytes(), direction)) lane.push(frame.bytes(), now);
}

void ImpairedLink::send_due(Time now) {
  inner_full_ = false;
  while (outbound_.deadline() <= now) {
    const std::span<Frame> buffers = inner().reserve(now);
    inner_full_ = buffers.empty();
    const std::span<const Frame> due = outbound_.take(now, buffers.size());
    if (due.empty()) return;
    for (std::size_t i = 0; i < due.size(); ++i) {
      std::memcpy(buffers[i].data, due[i].data, due[i].size);
      buffers[i].size = due[i].size;
    }
    inner().send(due.size(), now);
  }
}

std::unique_ptr<Link> impaired(std::unique_ptr<Link> inner, const Impairment& impairment) {
  if (impairment == Impairment{.loss = impairment.loss, .seed = impairment.seed})
    return std::make_unique<LossyLink>(std::move(inner), impairment);
  return std::make_unique<ImpairedLink>(std::move(inner), impairment);
}

}  // namespace uroce

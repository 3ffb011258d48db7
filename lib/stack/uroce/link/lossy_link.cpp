#include "lossy_link.hpp"

#include "impaired_link.hpp"

namespace uroce {

LossyLink::LossyLink(std::unique_ptr<Link> inner, const Impairment& impairment)
    : LinkWrapper(std::move(inner)),
      loss_(impairment.loss),
      outbound_(impairment, Direction::sent),
      inbound_(impairment, Direction::received) {
  draw_fates(max_burst);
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
  if (doomed_ == 0) return inner_buffers_;
  for (std::size_t i = 0, kept = 0; i < inner_buffers_.size(); ++i)
    buffers_[i].data = (doomed_ >> i & 1) != 0 ? scrap_.first(max_burst)[i].data : inner_buffers_[kept++].data;
  return std::span(buffers_).first(inner_buffers_.size());
}

void LossyLink::send(std::size_t count, Time now) {
  std::size_t kept = doomed_ == 0 ? count : 0;
  for (std::size_t i = 0; doomed_ != 0 && i < count; ++i)
    if ((doomed_ >> i & 1) == 0) inner_buffers_[kept++].size = buffers_[i].size;
  if (kept > 0) inner().send(kept, now);
  draw_fates(count);
}

void LossyLink::draw_fates(std::size_t count) {
  doomed_ >>= count;
  for (std::size_t i = max_burst - count; i < max_burst; ++i) doomed_ |= std::uint64_t{outbound_.happens(loss_)} << i;
}

std::unique_ptr<Link> impaired(std::unique_ptr<Link> inner, const Impairment& impairment) {
  if (impairment == Impairment{.loss = impairment.loss, .seed = impairment.seed})
    return std::make_unique<LossyLink>(std::move(inner), impairment);
  return std::make_unique<ImpairedLink>(std::move(inner), impairment);
}

}  // namespace uroce

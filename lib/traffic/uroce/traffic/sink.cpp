#include "sink.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::traffic {

Sink::Sink(Workspace& workspace) : space_(workspace), expected_(workspace.plan.qps) {
  for (std::uint32_t qp = 0; qp < space_.plan.qps; ++qp) index_of_qp_[space_.endpoints[qp]->number()] = qp;
}

void Sink::step(std::span<const Completion> completions) {
  for (const Completion& completion : completions) {
    const RequestId id = RequestId::unpack(completion.id);
    if (!id.is_receive) continue;
    if (space_.plan.verify) check(completion, id);
    ++received_;
    space_.repost(id);
  }
  space_.post_receives();
}

void Sink::check(const Completion& completion, RequestId id) {
  const BenchLayout& layout = space_.layout;
  const std::uint32_t qp = index_of_qp_.at(completion.qp);
  const std::uint64_t message = space_.plan.is_reliable() ? expected_[qp] : identify(completion, id, qp);
  expected_[qp] = message + 1;
  const auto require = [&](std::string_view what, std::uint64_t found, std::uint64_t expected) {
    if (found != expected)
      throw std::runtime_error(
          fmt::format("wrong {} on QP {}, message {}: found {}, expected {}", what, qp, message, found, expected));
  };
  require("length", completion.byte_length, layout.doorbell ? 0 : space_.plan.size + layout.header_bytes);
  require("count of immediate values", completion.has_immediate ? 1 : 0, layout.immediate ? 1 : 0);
  if (layout.immediate) require("immediate data", completion.immediate, static_cast<std::uint32_t>(message));

  const bool was_written = space_.plan.operation == BenchOperation::write;
  const std::size_t slot = was_written ? BenchLayout::slot(layout.target_slots, qp, message) : id.value;
  verify(space_.arrived(slot), space_.pattern(qp, message), qp, message);
}

/// An unreliable message may come after a gap, late or twice.
std::uint64_t Sink::identify(const Completion& completion, RequestId id, std::uint32_t qp) const {
  const std::uint64_t expected = expected_[qp];
  if (completion.has_immediate) return expected + static_cast<std::int32_t>(completion.immediate - expected);
  const Bytes start = space_.arrived(id.value).first(std::min(space_.plan.size, 8U));
  for (std::uint64_t distance = 0; distance < 4 * space_.layout.depth + 256; ++distance)
    for (const std::uint64_t message : {expected + distance, expected - std::min(distance, expected)})
      if (!space_.pattern(qp, message).mismatch(start)) return message;
  return expected;
}

void Sink::check_total(std::uint64_t sent) const {
  const BenchPlan& plan = space_.plan;
  if (!plan.verify || !plan.is_reliable() || plan.operation == BenchOperation::read) return;
  std::uint64_t arrived = received_;
  if (plan.operation == BenchOperation::atomic)
    for (std::uint32_t qp = 0; qp < plan.qps; ++qp) arrived += load<std::uint64_t>(space_.target(qp));
  if (arrived != sent)
    throw std::runtime_error(fmt::format("wrong count: {} messages completed, but {} took effect", sent, arrived));
}

}  // namespace uroce::traffic

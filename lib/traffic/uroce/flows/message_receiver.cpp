#include "message_receiver.hpp"

#include <fmt/format.h>

namespace uroce::flows {

MessageReceiver::MessageReceiver(HostResources& resources, const MessageLayout& layout, const std::vector<FlowQp*>& qps)
    : plan_(resources.plan),
      layout_(layout),
      qps_(qps),
      memory_(layout.load.verify ? resources.allocate(layout.bytes_per_qp() * qps.size()) : resources.incoming()),
      scratch_(memory_.local(layout.largest + layout.header_bytes)),
      expected_(qps.size()) {
  const Load& load = layout.load;
  std::uint64_t left = load.srq ? MessageLayout::max_shared_receives : UINT64_MAX;
  for (FlowQp* qp : qps) {
    qp->own_memory = memory_.remote();
    if (load.srq) qps_by_number_[qp->endpoint->number()] = qp;
    if (load.verify)
      MessageLayout::read_pattern(plan_, *qp)
          .fill(area_of(*qp).from(MessageLayout::counter_bytes).first(layout.read_bytes));
    for (std::uint32_t slot = 0; slot < layout.receives && left != 0; ++slot, --left)
      receives_.push_back(load.verify ? receive_into(*qp, slot) : qp->receive(0, scratch_));
    replenish(*qp);
  }
}

ReceiveRequest MessageReceiver::receive_into(const FlowQp& qp, std::uint32_t slot) const {
  const MemoryArea area = area_of(qp).from(layout_.push_offset(slot));
  return qp.receive(slot, area.local(layout_.largest + layout_.header_bytes));
}

ReceiveRequest MessageReceiver::check(const FlowQp& qp, const Completion& completion) {
  const Load& load = layout_.load;
  const FlowQp& own = load.srq ? *qps_by_number_.at(completion.qp) : qp;
  const std::uint32_t slot = FlowQp::value_in(completion);
  const bool was_written = load.plain_writes || completion.opcode == Opcode::receive_write_immediate;
  const std::uint32_t size = load.plain_writes ? layout_.largest : completion.byte_length - layout_.header_bytes;
  const auto data_in = [&](const FlowQp& of, std::uint64_t push) {
    return area_of(of).from(layout_.push_offset(push) + layout_.header_bytes).first(std::min(size, layout_.largest));
  };

  const std::uint64_t push =
      load.is_reliable() ? expected_[own.index_in_flow] : identify(own, completion, data_in(qp, slot));
  expected_[own.index_in_flow] = push + 1;
  const auto require = [&](std::string_view what, std::uint64_t found, std::uint64_t expected) {
    if (found != expected)
      throw WrongData(fmt::format("wrong {} on QP {}, message {}: found {}, expected {}", what, own.index_in_flow, push,
                                  found, expected));
  };
  if (load.sizes.is_fixed())
    require("length", completion.byte_length, load.plain_writes ? 0 : layout_.largest + layout_.header_bytes);
  const bool has_immediate = layout_.has_immediate(was_written ? Operation::write : Operation::send);
  require("count of immediate values", int{completion.has_immediate}, int{has_immediate});
  if (has_immediate) require("immediate data", completion.immediate, static_cast<std::uint32_t>(push));
  check_data(was_written ? data_in(own, push) : data_in(qp, slot), MessageLayout::push_pattern(plan_, own, push, size),
             own.index_in_flow, push);
  // Where WRITEs and SENDs mix, both must go round the ring in step.
  const bool is_in_step = load.is_reliable() && !load.srq;
  return receive_into(qp, is_in_step ? (push + layout_.receives) % layout_.push_slots() : slot);
}

/// An unreliable message may come after a gap, late or twice.
std::uint64_t MessageReceiver::identify(const FlowQp& qp, const Completion& completion, Bytes data) const {
  const std::uint64_t expected = expected_[qp.index_in_flow];
  if (completion.has_immediate) return expected + static_cast<std::int32_t>(completion.immediate - expected);
  const Bytes start = data.first(std::min<std::size_t>(data.size(), 8));
  for (std::uint64_t distance = 0; distance < 4 * layout_.load.depth + 256; ++distance)
    for (const std::uint64_t push : {expected + distance, expected - std::min(distance, expected)})
      if (!MessageLayout::push_pattern(plan_, qp, push, data.size()).mismatch(start)) return push;
  return expected;
}

void MessageReceiver::report(FlowTally& into) const {
  const Load& load = layout_.load;
  if (load.verify) into.checked += received_;
  if (!plan_.is_single_flow) return;
  std::uint64_t received = received_;
  bool can_count = layout_.receives != 0;
  for (const FlowQp* qp : qps_) {
    if (load.verify && load.uses(Operation::atomic)) {
      received += uroce::load<std::uint64_t>(area_of(*qp).data);
      can_count = true;
    } else if (load.transport == QpType::uc && layout_.receives == 0) {
      const std::optional<std::uint64_t> arrived = qp->endpoint->arrived_uc_messages();
      received += arrived.value_or(0);
      can_count = arrived.has_value();
    }
  }
  if (can_count) into.received = received;
}

}  // namespace uroce::flows

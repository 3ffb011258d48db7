#include "messages.hpp"

#include <fmt/format.h>

namespace uroce::flows {
namespace {

Opcode opcode_for(Operation operation, const MessageLayout& layout) {
  const bool immediate = layout.has_immediate(operation);
  if (operation == Operation::write) return immediate ? Opcode::write_with_immediate : Opcode::write;
  if (operation == Operation::send) return immediate ? Opcode::send_with_immediate : Opcode::send;
  if (operation == Operation::read) return Opcode::read;
  return layout.load.compare_swap ? Opcode::compare_swap : Opcode::fetch_add;
}

}  // namespace

MessageSource::MessageSource(HostResources& shared, std::uint32_t flow, bool is_source, const MessageLayout& layout)
    : Source(shared, flow, is_source, layout.needs(is_source), true),
      layout_(layout),
      requests_vary_(!load.all_alike() || load.verify || load.immediate || load.uses(Operation::atomic) ||
                     load.transport == QpType::ud) {
  if (load.verify) slots_ = resources.allocate(layout.source_bytes());
  if (load.both_ways) receiver_.emplace(shared, layout, end.qps);
}

void MessageSource::issue(FlowQp& qp, const Message& message, std::uint32_t slot) {
  const std::size_t step = layout_.requests_per_message;
  const std::size_t ready = requests_vary_ ? 0 : requests_.size() / step;
  // An unsignaled request's id shows only when it fails, and then any QP of this flow will do.
  if (requests_.size() < message.count * step)
    requests_.resize(message.count * step, {.id = qp.send_id(0), .opcode = Opcode::send, .signaled = false});
  for (std::size_t index = ready; index < message.count; ++index) prepare(requests_[index * step], qp, message, index);

  const std::span<SendRequest> batch = std::span(requests_).first(message.count * step);
  batch.back().id = qp.send_id(slot);
  batch.back().signaled = true;
  qp.endpoint->post(batch);
  batch.back().signaled = false;
}

void MessageSource::prepare(SendRequest& request, const FlowQp& qp, const Message& message, std::uint32_t index) const {
  const std::uint64_t number = message.number_of_kind + index;
  request.opcode = opcode_for(message.operation, layout_);
  request.local = (message.pushes() ? resources.outgoing() : resources.incoming()).local(message.size);
  request.remote = qp.peer_memory;
  request.immediate = number;
  if (message.operation == Operation::atomic) {
    request.remote = qp.peer_memory + MessageLayout::counter_bytes * qp.index_in_flow;
    request.compare = load.compare_swap ? number : 0;
    request.operand = request.compare + 1;
  }
  if (load.transport == QpType::ud) request.target = qp.endpoint->target();
  if (load.verify) prepare_check(request, qp, message, index);
}

MemoryArea MessageSource::slot_of(const Message& message, std::uint32_t index) const {
  const std::uint64_t slot = std::uint64_t{message.qp_index} * load.depth + (message.number_in_qp + index) % load.depth;
  return slots_.from(layout_.slot_bytes * slot);
}

void MessageSource::prepare_check(SendRequest& request, const FlowQp& qp, const Message& message,
                                  std::uint32_t index) const {
  const std::uint64_t number = message.number_of_kind + index;
  const MemoryArea own = slot_of(message, index);
  request.local = own.local(message.size);
  request.remote = qp.peer_memory + layout_.bytes_per_qp() * qp.index_in_flow;
  if (message.pushes()) {
    MessageLayout::push_pattern(resources.plan, qp, number, message.size).fill(own.first(message.size));
    request.remote = request.remote + layout_.push_offset(number);
    return;
  }
  if (message.operation == Operation::read)
    request.remote = request.remote + MessageLayout::counter_bytes + 8 * layout_.read_words_skipped(number);
  // What an earlier answer left here must not pass for this one's. Among like READs, it cannot.
  if (message.operation == Operation::atomic || !load.all_alike())
    Pattern(resources.plan.seed, qp.index_in_flow, message.number + index).fill(own.first(message.size));
}

void MessageSource::on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) {
  for (const Completion& completion : completions) {
    if (receiver_ && FlowQp::is_receive(completion)) {
      receiver_->take(qp, completion);
      continue;
    }
    const std::uint32_t slot = FlowQp::value_in(completion);
    if (const Message* message = load.verify ? message_in(slot) : nullptr; message != nullptr && !message->pushes())
      for (std::uint32_t index = 0; index < message->count; ++index) check_answer(qp, *message, index);
    complete(slot, now);
  }
  if (receiver_) receiver_->replenish(qp);
}

void MessageSource::check_answer(const FlowQp& qp, const Message& message, std::uint32_t index) {
  const std::uint64_t number = message.number_of_kind + index;
  const MemoryArea own = slot_of(message, index);
  if (message.operation == Operation::read)
    check_data(own.first(message.size),
               MessageLayout::read_pattern(resources.plan, qp).after(layout_.read_words_skipped(number)),
               qp.index_in_flow, number);
  else if (const auto found = uroce::load<std::uint64_t>(own.data); found != number)
    throw WrongData(fmt::format("wrong data on QP {}, message {}: the atomic found {}, expected {}", qp.index_in_flow,
                                number, found, number));
  ++end.tally.checked;
}

void MessageSource::complete_report(HostResult& result, Time now) const {
  Source::complete_report(result, now);
  if (receiver_) receiver_->report(result.flows.back());
}

}  // namespace uroce::flows

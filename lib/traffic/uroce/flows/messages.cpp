#include "messages.hpp"

#include <fmt/format.h>

namespace uroce::flows {

MessageSource::MessageSource(Site& at, std::uint32_t flow, const MessageLayout& layout)
    : Source(at, flow, layout.source_needs(), !layout.load.verify), layout_(layout) {
  if (!load.verify) return;
  slots_ = site.allocate(layout.source_needs().bytes);
  numbers_.resize(load.qps);
}

void MessageSource::issue(Channel& channel, const Message& message, std::uint32_t slot) {
  static constexpr std::array opcodes{Opcode::write, Opcode::read, Opcode::send, Opcode::fetch_add};
  SendRequest request{.id = channel.send_id(slot),
                      .opcode = opcodes[static_cast<std::size_t>(message.operation)],
                      .local = (message.pushes() ? site.outgoing() : site.incoming()).local(message.size),
                      .remote = channel.peer_memory,
                      .operand = 1};
  if (load.verify) prepare_check(request, channel, message, slots_.from(layout_.slot_bytes * slot));
  if (message.count == 1) {
    channel.post(request);
    return;
  }
  // All QPs of an unchecked flow reach the same memory. An unsignaled request's id shows only when it fails, and then
  // any channel of this flow will do.
  if (batch_.size() != message.count) {
    batch_.assign(message.count, request);
    for (SendRequest& earlier : batch_) earlier.signaled = false;
  }
  batch_.back() = request;
  channel.endpoint->post(batch_);
}

void MessageSource::prepare_check(SendRequest& request, const Channel& channel, const Message& message, Area own) {
  request.local = own.local(message.size);
  if (message.operation == Operation::read || message.operation == Operation::atomic) {
    // What the last answer left here must not pass for this one's.
    traffic::Pattern(site.plan.seed, channel.lane, message.number).fill(own.first(message.size));
    if (message.operation == Operation::read) request.remote = channel.peer_memory + MessageLayout::read_offset;
    return;
  }
  const std::uint64_t push = numbers_[channel.lane].pushes++;
  MessageLayout::push_pattern(site.plan, channel, push, message.size).fill(own.first(message.size));
  if (message.operation == Operation::write) request.opcode = Opcode::write_with_immediate;
  request.remote = channel.peer_memory + layout_.push_offset(push);
  request.immediate = push;
}

void MessageSource::on_completion(Channel& channel, const Completion& completion, Time now) {
  const std::uint32_t slot = Channel::value_in(completion);
  if (load.verify) check_answer(channel, *message_in(slot), slots_.from(layout_.slot_bytes * slot));
  complete(slot, now);
}

void MessageSource::check_answer(const Channel& channel, const Message& message, Area own) {
  if (message.operation == Operation::read) {
    check_data(own.first(message.size), MessageLayout::read_pattern(site.plan, channel), channel.lane, message.number);
    ++end.tally.checked;
  } else if (message.operation == Operation::atomic) {
    const std::uint64_t expected = numbers_[channel.lane].atomics++;
    if (const auto found = uroce::load<std::uint64_t>(own.data); found != expected)
      throw WrongData(fmt::format("wrong data on QP {}, message {}: the atomic found {}, expected {}", channel.lane,
                                  message.number, found, expected));
    ++end.tally.checked;
  }
}

MessageTarget::MessageTarget(Site& at, std::uint32_t flow, const MessageLayout& layout)
    : Actor(at), layout_(layout), end_(add_end(flow, false, layout.target_needs())), pushes_(layout.load.qps) {
  const Load& load = layout.load;
  if (load.verify) memory_ = site.allocate(layout.target_needs().bytes);
  for (Channel* channel : end_.lanes) {
    channel->own_memory = (load.verify ? area_of(*channel) : site.incoming()).remote();
    if (load.verify)
      MessageLayout::read_pattern(site.plan, *channel)
          .fill(area_of(*channel).from(MessageLayout::read_offset).first(layout.slot_bytes));
    for (std::uint32_t push = 0; layout.takes_receives && push < layout.receives; ++push) expect_push(*channel, push);
  }
}

void MessageTarget::expect_push(const Channel& channel, std::uint64_t push) const {
  const Area into = layout_.load.verify ? area_of(channel).from(layout_.push_offset(push)) : site.incoming();
  channel.expect(0, into.local(layout_.slot_bytes));
}

void MessageTarget::on_completion(Channel& channel, const Completion& completion, Time /*now*/) {
  const std::uint64_t push = pushes_[channel.lane]++;
  if (layout_.load.verify) {
    const std::uint32_t size = std::min<std::uint64_t>(completion.byte_length, layout_.slot_bytes);
    check_data(area_of(channel).from(layout_.push_offset(push)).first(size),
               MessageLayout::push_pattern(site.plan, channel, push, completion.byte_length), channel.lane, push);
    if (completion.has_immediate && completion.immediate != static_cast<std::uint32_t>(push))
      throw WrongData(
          fmt::format("wrong immediate data on QP {}, message {}: found {}", channel.lane, push, completion.immediate));
    ++end_.tally.checked;
  }
  expect_push(channel, push + layout_.receives);
}

}  // namespace uroce::flows

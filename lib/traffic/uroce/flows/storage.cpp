#include "storage.hpp"

namespace uroce::flows {
namespace {

/// In little-endian order. A reply holds only the slot.
struct StorageCommand {
  std::uint32_t slot;
  std::uint32_t size;
  std::uint64_t number;
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t is_write;
};

/// No slot has this number.
constexpr std::uint32_t reply_id = (1U << 31) - 1;

flows::Pattern block_pattern(const Plan& plan, const FlowQp& qp, std::uint64_t number) {
  return {SeededRandom(plan.seed, qp.flow).next(), qp.index_in_flow, number};
}

void expect_capsules(const StorageLayout& layout, MemoryArea memory, std::span<FlowQp* const> qps) {
  for (std::uint32_t receive = 0; receive < layout.slots; ++receive)
    qps[receive % qps.size()]->expect(receive, layout.received(memory, receive).local(StorageLayout::command_bytes));
}

}  // namespace

StorageInitiator::StorageInitiator(HostResources& shared, std::uint32_t flow, const StorageLayout& layout)
    : Source(shared, flow, true, layout.needs(), false),
      layout_(layout),
      memory_(resources.allocate(layout.needs().bytes)),
      awaited_(layout.slots) {
  expect_capsules(layout_, memory_, end.qps);
}

void StorageInitiator::issue(FlowQp& qp, const Message& message, std::uint32_t slot) {
  const bool is_write = message.operation == Operation::write;
  MemoryArea data = is_write ? resources.outgoing() : resources.incoming();
  if (load.verify) data = layout_.data(memory_, slot);
  if (load.verify && is_write) block_pattern(resources.plan, qp, message.number).fill(data.first(message.size));
  const MemoryArea command = StorageLayout::to_send(memory_, slot);
  store(command.data, StorageCommand{htole32(slot), htole32(message.size), htole64(message.number),
                                     htole64(data.remote().address), htole32(data.keys.rkey), is_write ? ~0U : 0});
  awaited_[slot] = 2;
  qp.post({.id = qp.send_id(slot), .local = command.local(StorageLayout::command_bytes)});
}

void StorageInitiator::on_completion(FlowQp& qp, const Completion& completion, Time now) {
  std::uint32_t slot = FlowQp::value_in(completion);
  if (FlowQp::is_receive(completion)) {
    end.control_bytes += completion.byte_length;
    const MemoryArea reply = layout_.received(memory_, slot);
    const std::uint32_t receive = std::exchange(slot, le32toh(uroce::load<std::uint32_t>(reply.data)));
    qp.expect(receive, reply.local(StorageLayout::command_bytes));
  }
  const Message* message = message_in(slot);
  if (message == nullptr || message->qp_index != qp.index_in_flow)
    throw WrongData("the target answered a command that was not sent");
  if (--awaited_[slot] > 0) return;
  if (load.verify && message->operation == Operation::read) {
    check_data(layout_.data(memory_, slot).first(message->size), block_pattern(resources.plan, qp, message->number),
               qp.index_in_flow, message->number);
    ++end.tally.checked;
  }
  complete(slot, now);
}

StorageTarget::StorageTarget(HostResources& shared, std::uint32_t flow, const StorageLayout& layout)
    : FlowEndpoint(shared),
      layout_(layout),
      end_(add_end(flow, false, layout.needs())),
      memory_(resources.allocate(layout.needs().bytes)),
      fetches_(layout.slots),
      qp_states_(layout.load.qps) {
  expect_capsules(layout_, memory_, end_.qps);
}

void StorageTarget::on_completion(FlowQp& qp, const Completion& completion, Time /*now*/) {
  const std::uint32_t value = FlowQp::value_in(completion);
  QpState& state = qp_states_[qp.index_in_flow];
  if (FlowQp::is_receive(completion)) {
    end_.control_bytes += completion.byte_length;
    state.waiting.push_back(value);
  } else if (value == reply_id) {
    --state.served;
  } else {
    if (layout_.load.verify) {
      const Fetch& fetch = fetches_[value];
      check_data(layout_.data(memory_, value).first(fetch.size), block_pattern(resources.plan, qp, fetch.number),
                 qp.index_in_flow, fetch.number);
      ++end_.tally.checked;
    }
    reply(qp, value);
  }
  for (; !state.waiting.empty() && state.served < layout_.commands_served(); ++state.served) {
    on_command(qp, state.waiting.front());
    state.waiting.erase(state.waiting.begin());
  }
}

void StorageTarget::on_command(const FlowQp& qp, std::uint32_t receive) {
  const MemoryArea arrived = layout_.received(memory_, receive);
  const auto command = load<StorageCommand>(arrived.data);
  qp.expect(receive, arrived.local(StorageLayout::command_bytes));
  const std::uint32_t slot = le32toh(command.slot);
  const Fetch wanted{le64toh(command.number), le32toh(command.size)};
  if (slot >= layout_.slots || wanted.size > layout_.data_bytes)
    throw WrongData("the initiator sent a command that does not fit the scenario");

  const bool is_write = command.is_write != 0;
  MemoryArea data = is_write ? resources.incoming() : resources.outgoing();
  if (layout_.load.verify) data = layout_.data(memory_, slot);
  if (layout_.load.verify && !is_write) block_pattern(resources.plan, qp, wanted.number).fill(data.first(wanted.size));
  fetches_[slot] = wanted;
  qp.post({.id = qp.send_id(slot),
           .opcode = is_write ? Opcode::read : Opcode::write,
           .local = data.local(wanted.size),
           .remote = {le64toh(command.address), le32toh(command.rkey)},
           .signaled = is_write});
  if (!is_write) reply(qp, slot);
}

void StorageTarget::reply(const FlowQp& qp, std::uint32_t slot) const {
  const MemoryArea reply = StorageLayout::to_send(memory_, slot);
  store(reply.data, htole32(slot));
  qp.post({.id = qp.send_id(reply_id), .local = reply.local(StorageLayout::reply_bytes)});
}

}  // namespace uroce::flows

#include "storage_initiator.hpp"

#include <fmt/format.h>

namespace uroce::flows {

StorageInitiator::StorageInitiator(HostResources& shared, std::uint32_t flow, const StorageLayout& layout)
    : Source(shared, flow, true, layout.needs(true), false),
      layout_(layout),
      outside_(layout.group.target),
      memory_(resources.allocate(layout.needs(true).bytes)),
      page_(load.verify ? copy_of(0, outside_ ? 2 : 1) : memory_),
      random_(~shared.plan.seed, flow),
      transfers_(layout.slots) {
  MemoryArea capsules = page_.from(nvme::page_bytes);
  for (FlowQp* qp : end.qps) add_queue(*qp, load.depth, capsules);
  for (std::uint32_t index = load.qps; index < load.qps + layout.needs(true).admin_qps; ++index)
    add_queue(resources.add_qp({.flow = flow, .index_in_flow = index, .is_source = true, .owner = this},
                               nvme::InitiatorQueue::capacity(1)),
              1, capsules);
}

void StorageInitiator::add_queue(FlowQp& qp, std::uint32_t depth, MemoryArea& memory) {
  queues_.push_back({qp, nvme::InitiatorQueue(depth, {memory.data, memory.keys.lkey}, {qp.index})});
  memory = memory.from(nvme::InitiatorQueue::memory_bytes(depth));
}

void StorageInitiator::submit(Queue& queue, const nvme::Command& command) {
  queue.commands.emplace([&] { return command; }, 0);
  note_work(queue);
}

void StorageInitiator::note_work(Queue& queue) {
  if (!std::exchange(queue.has_work, true)) with_work_.push_back(&queue);
}

void StorageInitiator::post_commands() {
  std::erase_if(with_work_, [this](Queue* queue) {
    resources.storage_work.clear();
    queue->commands.take_work(resources.storage_work);
    post_work(queue->qp, resources.storage_work);
    queue->has_work = queue->commands.has_unsent();
    return !queue->has_work;
  });
}

Time StorageInitiator::advance(Time now) {
  const Time due = Source::advance(now);
  if (now >= next_keep_alive_) [[unlikely]] {
    if (admin_queue().commands.is_idle()) submit(admin_queue(), nvme::Command::admin(nvme::AdminOpcode::keep_alive, 0));
    next_keep_alive_ = finished() ? never : now + keep_alive_interval;
  }
  post_commands();
  return std::min(due, next_keep_alive_);
}

void StorageInitiator::on_completions(FlowQp& qp, std::span<const Completion> completions, Time now) {
  Queue& queue = queues_[qp.index_in_flow];
  const bool is_io = qp.index_in_flow < load.qps;
  for (const Completion& completion : completions) {
    const std::optional<nvme::InitiatorQueue::Answer> answer = queue.commands.on_completion(completion);
    if (!answer) continue;
    if (is_io) end.control_bytes += sizeof(nvme::Response);
    if (is_io && phase_ == Phase::ready) [[likely]]
      on_io_response(queue, *answer, now);
    else
      on_admin_response(queue, answer->response);
  }
}

void StorageInitiator::issue(FlowQp& qp, const Message& message, std::uint32_t slot) {
  const bool writes = message.operation == Operation::write;
  Transfer& transfer = transfers_[slot];
  transfer.opcode = writes ? nvme::IoOpcode::write : nvme::IoOpcode::read;
  transfer.size = message.size;
  transfer.done = 0;
  if (!load.verify) {
    transfer.offset = first_offset_ + draw(extents_) * extent_bytes_;
    transfer.memory = writes ? resources.outgoing() : resources.incoming();
  } else {
    const Pattern pattern = StorageLayout::pattern_of(resources.plan, qp, message.number);
    transfer.memory = copy_of(slot, 0);
    if (writes) pattern.fill(transfer.memory.first(message.size));
    if (outside_)
      plan_comparison(transfer, pattern, slot);
    else
      transfer.offset = layout_.offset_of(message.number);
  }
  send_next_command(queues_[qp.index_in_flow], slot);
}

/// A write is read back. A read goes where the slot last was, so that its data is known, or else is made twice.
void StorageInitiator::plan_comparison(Transfer& transfer, const Pattern& pattern, std::uint32_t slot) {
  // Data that never arrives must not pass for right.
  pattern.after(1).fill(copy_of(slot, 1).first(transfer.size));
  transfer.reads_back = transfer.opcode == nvme::IoOpcode::write || transfer.size > transfer.known;
  if (!transfer.reads_back) {
    read_back(transfer, slot);
    return;
  }
  transfer.offset = first_offset_ + (draw(extents_ / layout_.slots) * layout_.slots + slot) * extent_bytes_;
  transfer.known = transfer.size;
}

void StorageInitiator::read_back(Transfer& transfer, std::uint32_t slot) const {
  transfer.opcode = nvme::IoOpcode::read;
  transfer.reads_back = false;
  transfer.done = 0;
  transfer.memory = copy_of(slot, 1);
}

void StorageInitiator::send_next_command(Queue& queue, std::uint32_t slot) {
  Transfer& transfer = transfers_[slot];
  const std::uint32_t length = std::min(transfer.size - transfer.done, largest_transfer_);
  const std::uint64_t first_block = (transfer.offset + transfer.done) >> block_shift_;
  nvme::Command& command = queue.commands.emplace(
      [&] { return nvme::Command::io(transfer.opcode, nsid_, first_block, length >> block_shift_); }, slot);
  command.sgl = nvme::Sgl::keyed(transfer.memory.remote() + transfer.done, length);
  transfer.done += length;
  note_work(queue);
}

void StorageInitiator::on_io_response(Queue& queue, const nvme::InitiatorQueue::Answer& answer, Time now) {
  const std::uint32_t slot = answer.tag;
  Transfer& transfer = transfers_[slot];
  if (answer.response.code() != nvme::StatusCode::success) [[unlikely]]
    throw std::runtime_error(fmt::format("a {} at offset {} failed: {}",
                                         transfer.opcode == nvme::IoOpcode::read ? "read" : "write", transfer.offset,
                                         nvme::describe(answer.response.code())));
  if (transfer.done == transfer.size && transfer.reads_back) read_back(transfer, slot);
  if (transfer.done < transfer.size) {
    send_next_command(queue, slot);
    return;
  }
  if (load.verify && transfer.opcode == nvme::IoOpcode::read) check(transfer, *message_in(slot), slot);
  complete(slot, now);
}

void StorageInitiator::check(const Transfer& transfer, const Message& message, std::uint32_t slot) {
  const Bytes found = transfer.memory.first(transfer.size);
  if (!outside_) {
    check_data(found, StorageLayout::pattern_of(resources.plan, *end.qps[message.qp_index], message.number),
               message.qp_index, message.number);
  } else if (const std::uint8_t* expected = copy_of(slot, 0).data;
             std::memcmp(found.data(), expected, found.size()) != 0) {
    const std::size_t at = std::mismatch(found.begin(), found.end(), expected).first - found.begin();
    throw WrongData(
        fmt::format("wrong data on queue {}, at offset {} of the namespace: found {:#04x}, expected {:#04x}",
                    message.qp_index + 1, transfer.offset + at, found[at], expected[at]));
  }
  ++end.tally.checked;
}

}  // namespace uroce::flows

// The commands on namespaces.
#include <algorithm>

#include "target_queue.hpp"

namespace uroce::nvme {
namespace {

using RequestKind = DiskRequest::Kind;

/// In one step, so that a large Write Zeroes holds up no other queue.
constexpr std::uint64_t bytes_zeroed_at_once = 256 << 10;
constexpr std::uint32_t deallocate_attribute = 4;

std::uint32_t range_count(const Command& command) { return (command.dwords[0] & 0xFF) + 1; }

BlockRange range_in(const std::uint8_t* data, std::uint32_t index) {
  return load<BlockRange>(data + index * sizeof(BlockRange));
}

}  // namespace

void TargetQueue::use(Slot& slot, NamespaceTable::Entry* entry) {
  if (slot.entry != nullptr) --slot.entry->users;
  if (entry != nullptr) ++entry->users;
  slot.entry = entry;
}

StatusCode TargetQueue::check_io(Slot& slot) {
  using enum IoOpcode;
  const Command& command = slot.command;
  const IoOpcode opcode{command.opcode};
  if (opcode > read && opcode != write_zeroes && opcode != dataset_management) return StatusCode::invalid_opcode;
  if (opcode == flush && command.nsid == all_namespaces) return StatusCode::success;
  if (command.nsid >= entries_->size() || (*entries_)[command.nsid] == nullptr) return StatusCode::invalid_namespace;
  use(slot, (*entries_)[command.nsid]);
  const Namespace& space = *slot.entry->space;
  if (opcode == flush) return StatusCode::success;
  if (opcode != read && space.read_only) return StatusCode::write_protected;
  if (opcode == dataset_management) {
    slot.flow = Flow::from_host;
    slot.length = range_count(command) * sizeof(BlockRange);
    return StatusCode::success;
  }
  if (!space.holds(command.first_block(), command.block_count())) return StatusCode::out_of_range;
  if (opcode == write_zeroes) return StatusCode::success;
  slot.flow = opcode == read ? Flow::to_host : Flow::from_host;
  slot.length = command.block_count() * space.block_size;
  return slot.length <= setup_.target.limits.transfer_bytes ? StatusCode::success : StatusCode::invalid_field;
}

void TargetQueue::execute_io(Slot& slot) {
  const Command& command = slot.command;
  const IoOpcode opcode{command.opcode};
  if (slot.entry == nullptr) {
    flush_next(slot);
    return;
  }
  const Namespace& space = *slot.entry->space;
  if (opcode == IoOpcode::read || opcode == IoOpcode::write) {
    if (space.is_in_memory())
      finish_transfer(slot);
    else
      start_request(slot, opcode == IoOpcode::read ? RequestKind::read : RequestKind::write, command.first_block(),
                    command.block_count());
  } else if (opcode == IoOpcode::write_zeroes) {
    start_request(slot, RequestKind::zero, command.first_block(), command.block_count());
  } else if (opcode == IoOpcode::flush) {
    space.is_in_memory() ? answer(slot, {}) : start_request(slot, RequestKind::flush, 0, 0);
  } else {
    // Every range is checked before any is touched.
    for (std::uint32_t index = 0; index < range_count(command); ++index)
      if (const BlockRange range = range_in(slot.data.data, index); !space.holds(range.first, range.blocks)) {
        answer(slot, {StatusCode::out_of_range});
        return;
      }
    deallocate_next(slot);
  }
}

void TargetQueue::start_request(Slot& slot, RequestKind kind, std::uint64_t first_block, std::uint64_t blocks) {
  const Namespace& space = *slot.entry->space;
  const bool writes = kind == RequestKind::write || kind == RequestKind::zero;
  slot.request = {.kind = kind,
                  .is_durable = writes && (slot.command.dwords[2] & Command::force_unit_access) != 0,
                  .space = &space,
                  .offset = first_block * space.block_size,
                  .length = blocks * space.block_size,
                  .data = slot.data.data,
                  .id = setup_.id.send(slot.index)};
  if (space.is_in_memory()) {
    zeroing_.push() = slot.index;
    return;
  }
  ++disk_requests_;
  slot.request.state = DiskRequest::State::started;
  setup_.disk->start(slot.request);
}

void TargetQueue::abandon_disk_requests() {
  for (Slot& slot : slots_)
    if (slot.request.state == DiskRequest::State::started) {
      slot.request.state = DiskRequest::State::abandoned;
      setup_.disk->abandon(slot.request);
    }
}

void TargetQueue::age_disk_requests() {
  for (Slot& slot : slots_) {
    DiskRequest& request = slot.request;
    if (request.state == DiskRequest::State::idle || request.has_stalled()) continue;
    ++request.seconds;
    if (request.has_stalled()) setup_.disk->note_stall(request);
  }
}

void TargetQueue::on_disk_request_ended(const DiskRequest& request) {
  --disk_requests_;
  Slot& slot = slots_[WorkId::value_in(request.id)];
  slot.request.state = DiskRequest::State::idle;
  if (!is_closed_) on_request_ended(slot);
}

void TargetQueue::on_request_ended(Slot& slot) {
  const DiskRequest& request = slot.request;
  if (request.status != StatusCode::success) {
    IoCounts::add(slot.entry->counts->errors, 1);
    answer(slot, {request.status});
  } else if (request.kind == RequestKind::read || request.kind == RequestKind::write) {
    finish_transfer(slot);
  } else if (request.kind == RequestKind::deallocate) {
    deallocate_next(slot);
  } else if (request.kind == RequestKind::flush && slot.cursor != 0) {
    flush_next(slot);
  } else {
    answer(slot, {});
  }
}

void TargetQueue::finish_transfer(Slot& slot) {
  IoCounts& counts = *slot.entry->counts;
  const bool reads = slot.flow == Flow::to_host;
  IoCounts::add(reads ? counts.reads : counts.writes, 1);
  IoCounts::add(reads ? counts.read_bytes : counts.written_bytes, slot.length);
  (reads ? traffic_.read : traffic_.written) += slot.length;
  answer(slot, {});
}

void TargetQueue::deallocate_next(Slot& slot) {
  while ((slot.command.dwords[1] & deallocate_attribute) != 0 && slot.cursor < range_count(slot.command))
    if (const BlockRange range = range_in(slot.data.data, slot.cursor++); range.blocks != 0) {
      start_request(slot, RequestKind::deallocate, range.first, range.blocks);
      return;
    }
  answer(slot, {});
}

/// For a shutdown, or a Flush of all namespaces.
void TargetQueue::flush_next(Slot& slot) {
  while (entries_ != nullptr && ++slot.cursor < entries_->size())
    if (NamespaceTable::Entry* entry = (*entries_)[slot.cursor]; entry != nullptr && !entry->space->is_in_memory()) {
      use(slot, entry);
      start_request(slot, RequestKind::flush, 0, 0);
      return;
    }
  answer(slot, {});
}

void TargetQueue::zero_some_memory() {
  Slot& slot = slots_[zeroing_.front()];
  DiskRequest& request = slot.request;
  const std::uint64_t length = std::min(request.length, bytes_zeroed_at_once);
  std::ranges::fill(request.space->memory.subspan(request.offset, length), 0);
  request.offset += length;
  request.length -= length;
  if (request.length != 0) return;
  zeroing_.pop();
  on_request_ended(slot);
}

}  // namespace uroce::nvme

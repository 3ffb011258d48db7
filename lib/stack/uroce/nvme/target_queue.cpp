#include "target_queue.hpp"

#include <algorithm>

namespace uroce::nvme {
namespace {

constexpr std::uint32_t prefetched_bytes = 1024;

}  // namespace

TargetQueue::TargetQueue(const Setup& setup)
    : setup_(setup),
      slots_(setup.shape.slots()),
      unacknowledged_(slots_.size()),
      lacking_buffer_(slots_.size()),
      zeroing_(slots_.size()),
      size_(setup.shape.entries) {
  to_fetch_.reserve(slots_.size());
  to_answer_.reserve(slots_.size());
  for (std::uint32_t index = 0; index < slots_.size(); ++index) to_post_.push_back(slots_[index].index = index);
  for (std::uint32_t buffer = setup.shape.buffers; buffer > 0; --buffer) free_buffers_.push_back(buffer - 1);
}

TargetQueue::~TargetQueue() {
  close("the target stopped");
  for (Slot& slot : slots_) use(slot, nullptr);
}

void TargetQueue::close(std::string_view failure) {
  if (std::exchange(is_closed_, true) || !association_) return;
  association_->note_failure(failure);
  if (!controller_) association_->leave(setup_.queue, resets_at_joining_);
  controller_.reset();
  entries_ = nullptr;
  zeroing_.clear();
}

Traffic TargetQueue::take_traffic() {
  if (association_) association_->add_traffic(traffic_);
  return std::exchange(traffic_, {});
}

void TargetQueue::on_completion(const Completion& completion) {
  if (is_closed_) return;
  const std::uint32_t index = WorkId::value_in(completion.id);
  if (WorkId::is_receive(completion.id)) {
    on_capsule(slots_[index], completion.byte_length);
  } else if (index == slots_.size()) {
    probe_ = Probe::none;
    was_heard_ = true;
  } else if (completion.opcode == Opcode::read) {
    execute(slots_[index]);
  } else {
    on_acknowledged(index);
  }
}

void TargetQueue::on_capsule(Slot& slot, std::uint32_t received) {
  std::uint8_t* const capsule = capsule_of(slot).data;
  // A short one is answered by as much of its ID as it has.
  if (received < sizeof(Command)) std::fill(capsule + received, capsule + sizeof(Command), 0);
  slot.command = load<Command>(capsule);
  slot.received = received;
  slot.flow = Flow::none;
  slot.invalidates = false;
  slot.length = slot.cursor = 0;
  if (association_ && !controller_ && association_->resets() != resets_at_joining_) [[unlikely]] {
    close();
    return;
  }
  StatusCode status = StatusCode::invalid_field;
  if (received >= sizeof(Command) && slot.command.flags == Command::uses_sgl)
    status = is_io(slot) ? check_io(slot) : check_admin(slot);
  if (status == StatusCode::success && slot.flow != Flow::none) status = check_sgl(slot);
  if (status != StatusCode::success)
    answer(slot, {status});
  else
    place_data(slot);
}

StatusCode TargetQueue::check_sgl(Slot& slot) const {
  const Sgl& sgl = slot.command.sgl;
  const bool is_keyed = sgl.type() == Sgl::Type::keyed || sgl.type() == Sgl::Type::keyed_with_invalidation;
  if (!is_keyed && (sgl.type() != Sgl::Type::in_capsule || slot.flow != Flow::from_host))
    return StatusCode::invalid_sgl_type;
  // Linux sends a whole page with Dataset Management, however few ranges it has.
  const bool may_be_longer = is_io(slot) && IoOpcode{slot.command.opcode} == IoOpcode::dataset_management;
  if (sgl.length() < slot.length || (sgl.length() > slot.length && !may_be_longer))
    return StatusCode::invalid_sgl_length;
  if (!is_keyed) {
    const std::uint32_t carried = slot.received - sizeof(Command);
    if (sgl.address > carried) return StatusCode::invalid_sgl_offset;
    if (sgl.length() > carried - sgl.address) return StatusCode::invalid_sgl_length;
  }
  slot.invalidates = sgl.type() == Sgl::Type::keyed_with_invalidation;
  return StatusCode::success;
}

void TargetQueue::place_data(Slot& slot) {
  const QueueShape& shape = setup_.shape;
  const Command& command = slot.command;
  const bool is_carried = slot.flow == Flow::from_host && command.sgl.type() == Sgl::Type::in_capsule;
  const bool is_in_place = slot.entry != nullptr && slot.entry->space->is_in_memory() && slot.flow != Flow::none &&
                           IoOpcode{command.opcode} != IoOpcode::dataset_management;
  const RegisteredMemory own_room = capsule_of(slot) + sizeof(Command);
  if (is_in_place) {
    const Namespace& space = *slot.entry->space;
    slot.data = {&space.memory[command.first_block() * space.block_size], slot.entry->registration.lkey};
    // Blocks are seldom in the cache. Once a copy has begun, the processor fetches the rest by itself.
    for (std::uint32_t at = 0; at < std::min(slot.length, prefetched_bytes); at += 64)
      __builtin_prefetch(slot.data.data + at, 0, 2);
    if (is_carried) std::memcpy(slot.data.data, own_room.data + command.sgl.address, slot.length);
  } else if (is_carried) {
    slot.data = own_room + command.sgl.address;
  } else if (slot.length <= shape.capsule_bytes) {
    slot.data = own_room;
  } else if (slot.length > shape.buffer_bytes) {
    answer(slot, {StatusCode::invalid_field});
    return;
  } else if (free_buffers_.empty()) {
    lacking_buffer_.push() = slot.index;
    return;
  } else {
    slot.buffer = free_buffers_.back();
    free_buffers_.pop_back();
    slot.data = setup_.memory + slots_.size() * shape.slot_bytes() + std::size_t{slot.buffer} * shape.buffer_bytes;
  }
  if (slot.flow == Flow::from_host && !is_carried)
    to_fetch_.push_back(slot.index);
  else
    execute(slot);
}

void TargetQueue::execute(Slot& slot) {
  // Only a command on a namespace has an entry, but for a flush of all.
  if (slot.entry != nullptr || (is_io(slot) && slot.flow == Flow::none))
    execute_io(slot);
  else
    execute_admin(slot);
}

void TargetQueue::answer(Slot& slot, Outcome outcome) {
  if (++head_ >= size_) head_ = 0;
  slot.response = {.result = outcome.result,
                   .head = reports_head_ ? head_ : std::uint16_t{0xFFFF},
                   .queue = setup_.queue,
                   .id = slot.command.id,
                   .status = static_cast<std::uint16_t>(static_cast<unsigned>(outcome.status) << 1)};
  if (outcome.status != StatusCode::success) [[unlikely]] {
    slot.flow = Flow::none;
    if (outcome.status != StatusCode::connect_busy) slot.response.status |= Response::do_not_retry;
  }
  to_answer_.push_back(slot.index);
}

void TargetQueue::on_acknowledged(std::uint32_t last) {
  for (bool is_last = false; !is_last && !unacknowledged_.empty(); unacknowledged_.pop()) {
    is_last = unacknowledged_.front() == last;
    release(slots_[unacknowledged_.front()]);
  }
  for (; !free_buffers_.empty() && !lacking_buffer_.empty(); lacking_buffer_.pop())
    place_data(slots_[lacking_buffer_.front()]);
}

void TargetQueue::release(Slot& slot) {
  use(slot, nullptr);
  if (slot.buffer != no_buffer) free_buffers_.push_back(std::exchange(slot.buffer, no_buffer));
  to_post_.push_back(slot.index);
}

void TargetQueue::take_work(WorkRequests& into) {
  if (is_closed_) return;
  if (!zeroing_.empty()) [[unlikely]]
    zero_some_memory();
  for (const std::uint32_t index : to_post_)
    into.receives.push_back({setup_.id.receive(index), capsule_of(slots_[index]).sge(setup_.shape.slot_bytes())});

  const auto add_transfer = [&](std::uint32_t index, Opcode opcode) {
    const Slot& slot = slots_[index];
    SendRequest& transfer = into.add_send(setup_.id.send(index), opcode, opcode == Opcode::read);
    transfer.local = slot.data.sge(slot.length);
    transfer.remote = slot.command.sgl.remote();
  };
  // All the data goes before all the responses, because the engine builds and places a run of like packets fastest.
  for (const std::uint32_t index : to_answer_)
    if (slots_[index].flow == Flow::to_host) add_transfer(index, Opcode::write);
  for (const std::uint32_t index : to_answer_) {
    const Slot& slot = slots_[unacknowledged_.push() = index];
    SendRequest& send =
        into.add_send(setup_.id.send(index), slot.invalidates ? Opcode::send_with_invalidate : Opcode::send,
                      index == to_answer_.back());
    send.inline_data = {reinterpret_cast<const std::uint8_t*>(&slot.response), sizeof(Response)};
    send.invalidate = slot.command.sgl.remote().rkey;
  }
  for (const std::uint32_t index : to_fetch_) add_transfer(index, Opcode::read);
  if (probe_ == Probe::due) [[unlikely]] {
    probe_ = Probe::sent;
    into.add_send(setup_.id.send(slots_.size()), Opcode::write).remote = {};
  }
  to_post_.clear();
  to_answer_.clear();
  to_fetch_.clear();
}

}  // namespace uroce::nvme

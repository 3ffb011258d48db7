// Connect, the admin commands, and the timers that find a host gone.
#include <algorithm>

#include "target_queue.hpp"

namespace uroce::nvme {
namespace {

/// For a queue to send Connect, and for a host with no keep-alive to answer a probe.
constexpr Duration silence_limit = std::chrono::seconds(60);
constexpr Duration probe_after = std::chrono::seconds(10);

/// The result names the field: by its offset in the command, or with bit 16 in the data.
Outcome bad_parameter(std::size_t at, bool is_in_data = false) {
  return {StatusCode::connect_invalid_parameter, at | (is_in_data ? 0x10000U : 0U)};
}

}  // namespace

StatusCode TargetQueue::check_admin(Slot& slot) const {
  if (slot.command.is(FabricsType::connect)) {
    slot.flow = Flow::from_host;
    slot.length = sizeof(ConnectData);
    return association_ ? StatusCode::sequence_error : StatusCode::success;
  }
  if (!association_) return StatusCode::sequence_error;
  if (!controller_) return StatusCode::invalid_opcode;
  const std::uint64_t length = Controller::data_length(slot.command);
  if (length > setup_.target.limits.transfer_bytes) return StatusCode::invalid_field;
  slot.length = length;
  slot.flow = length != 0 ? Flow::to_host : Flow::none;
  return StatusCode::success;
}

void TargetQueue::execute_admin(Slot& slot) {
  const Command& command = slot.command;
  if (command.is(FabricsType::connect)) {
    answer(slot, connect(command, load<ConnectData>(slot.data.data)));
    return;
  }
  was_heard_ = true;
  const MutableBytes data(slot.data.data, slot.length);
  std::ranges::fill(data, 0);
  Outcome outcome = controller_->execute(command, data);
  if (outcome.status == StatusCode::success && command.is(AdminOpcode::async_event)) {
    if (async_events_.size() == Controller::max_async_events) outcome = {StatusCode::too_many_async_events};
    if (outcome.status == StatusCode::success) async_events_.push_back(slot.index);
  }
  if (outcome.status == StatusCode::success && command.is(FabricsType::property_set) && controller_->is_shut_down())
    flush_next(slot);
  else if (outcome.status != StatusCode::success || !command.is(AdminOpcode::async_event))
    answer(slot, outcome);
  answer_async_events();
}

Outcome TargetQueue::connect(const Command& command, const ConnectData& data) {
  // Two may have been waiting for their data at once.
  if (association_) return {StatusCode::sequence_error};
  if ((command.dwords[0] & 0xFFFF) != 0) return {StatusCode::connect_invalid_format};
  if (command.dwords[0] >> 16 != setup_.queue) return bad_parameter(42);
  const std::uint32_t size = (command.dwords[1] & 0xFFFF) + 1;
  if (size < 2 || size > setup_.target.limits.queue_entries) return bad_parameter(44);
  const Connected who{setup_.peer, text_in_field(data.subsystem), text_in_field(data.host), data.host_id};
  if (who.host.empty()) return bad_parameter(offsetof(ConnectData, host), true);

  const Subsystem* subsystem = setup_.table.catalog().find(who.subsystem);
  Outcome outcome;
  if (subsystem == nullptr && (who.subsystem != discovery_nqn || setup_.queue != 0))
    outcome = bad_parameter(offsetof(ConnectData, subsystem), true);
  else if (subsystem != nullptr && !subsystem->allows(who.peer, who.host))
    outcome = {StatusCode::connect_host_not_allowed};
  else if (setup_.queue != 0)
    outcome = connect_io(data.controller, who);
  else if (data.controller != any_controller)
    outcome = bad_parameter(offsetof(ConnectData, controller), true);
  else
    outcome = connect_admin(command, who);
  if (outcome.status != StatusCode::success) {
    setup_.target.report(who, "refused: " + describe(outcome.status));
    return outcome;
  }
  if (subsystem != nullptr) entries_ = &setup_.table.entries_of(*subsystem);
  size_ = size;
  reports_head_ = (command.dwords[1] >> 16 & 4) == 0;
  was_heard_ = true;
  return {.result = association_->id};
}

Outcome TargetQueue::connect_admin(const Command& command, const Connected& who) {
  association_ = setup_.target.associate(who);
  if (!association_) return {StatusCode::connect_busy};
  controller_ = std::make_unique<Controller>(*association_, setup_.target.limits, setup_.table, setup_.address,
                                             std::chrono::milliseconds(command.dwords[2]));
  setup_.target.report(who, "connected");
  return {};
}

Outcome TargetQueue::connect_io(std::uint16_t controller, const Connected& who) {
  std::shared_ptr<Association> association = setup_.target.find(controller);
  if (!association || association->who.subsystem != who.subsystem || association->who.host != who.host ||
      association->who.host_id != who.host_id)
    return bad_parameter(offsetof(ConnectData, controller), true);
  const Outcome joined = association->join(setup_.queue);
  if (joined.status != StatusCode::success) return joined;
  resets_at_joining_ = joined.result;
  association_ = std::move(association);
  return {};
}

void TargetQueue::answer_async_events() {
  // A reset ends them with no response.
  for (; !controller_->is_ready() && !async_events_.empty(); async_events_.pop_back())
    release(slots_[async_events_.back()]);
  if (async_events_.empty()) return;
  if (const std::optional<std::uint32_t> event = controller_->take_event()) {
    answer(slots_[async_events_.back()], {.result = *event});
    async_events_.pop_back();
  }
}

void TargetQueue::on_catalog_applied() {
  if (is_closed_) return;
  const Catalog& catalog = setup_.table.catalog();
  if (entries_ == nullptr) {
    if (!catalog.allows(setup_.peer)) close("the host is no longer allowed");
    return;
  }
  const Subsystem* subsystem = catalog.find(association_->who.subsystem);
  if (subsystem == nullptr)
    close("the subsystem was removed");
  else if (!subsystem->allows(setup_.peer, association_->who.host))
    close("the host is no longer allowed");
  else
    entries_ = &setup_.table.entries_of(*subsystem);
}

void TargetQueue::announce_changes() {
  if (!controller_) return;
  controller_->note_changes();
  answer_async_events();
}

void TargetQueue::on_tick(Time now) {
  if (awaits_disk()) age_disk_requests();
  if (is_closed_) return;
  if (std::exchange(was_heard_, false)) heard_at_ = now;
  const Duration silence = now - heard_at_;
  if (association_ && !controller_) {
    if (association_->resets() != resets_at_joining_) close();
  } else if (controller_ && controller_->keep_alive() != Duration{}) {
    if (silence > controller_->keep_alive()) close("the host's keep-alive timer ran out");
  } else if (silence > silence_limit) {
    close("the host stopped answering");
  } else if (controller_ && silence > probe_after && probe_ == Probe::none) {
    probe_ = Probe::due;
  }
}

}  // namespace uroce::nvme

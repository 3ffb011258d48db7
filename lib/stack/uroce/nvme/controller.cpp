#include "controller.hpp"

#include <algorithm>

namespace uroce::nvme {
namespace {

constexpr std::uint32_t namespaces_changed = 0x040002;
constexpr std::uint32_t discovery_changed = 0x70F002;

}  // namespace

Controller::Controller(Association& association, const TargetLimits& limits, const NamespaceTable& table,
                       const IpAddress& address, Duration keep_alive)
    : association_(association),
      limits_(limits),
      table_(table),
      address_(address),
      keep_alive_(keep_alive),
      known_generation_(table.catalog().generation) {
  for (const auto& space : namespaces()) known_[space->id] = space;
}

const Namespaces& Controller::namespaces() const {
  static const Namespaces none;
  const Subsystem* subsystem = table_.catalog().find(association_.who.subsystem);
  return subsystem != nullptr ? subsystem->namespaces : none;
}

const Namespace* Controller::find_namespace(std::uint32_t id) const {
  const Namespaces& all = namespaces();
  const auto found = std::ranges::find(all, id, &Namespace::id);
  return found != all.end() ? found->get() : nullptr;
}

std::uint64_t Controller::data_length(const Command& command) {
  if (command.is(AdminOpcode::identify)) return page_bytes;
  if (!command.is(AdminOpcode::get_log_page)) return 0;
  return 4 * (std::uint64_t{command.dwords[0] >> 16 | command.dwords[1] << 16} + 1);
}

Outcome Controller::execute(const Command& command, MutableBytes data) {
  if (command.is(FabricsType::property_get)) return get_property(command);
  if (command.is(FabricsType::property_set)) return set_property(command);
  if (!is_ready_ && !command.is(AdminOpcode::fabrics)) return {StatusCode::sequence_error};
  switch (static_cast<AdminOpcode>(command.opcode)) {
    case AdminOpcode::identify:
      return {identify(command, data)};
    case AdminOpcode::get_log_page:
      return {get_log(command, data)};
    case AdminOpcode::get_features:
      return get_feature(command);
    case AdminOpcode::set_features:
      return set_feature(command);
    case AdminOpcode::abort:
      return {.result = 1};  // "not aborted", which a controller may always say
    case AdminOpcode::async_event:
    case AdminOpcode::keep_alive:
      return {};
    default:
      return {StatusCode::invalid_opcode};
  }
}

Outcome Controller::get_property(const Command& command) const {
  constexpr std::uint64_t needs_contiguous_queues = 1 << 16;
  constexpr std::uint64_t ready_within_7_5_seconds = 15 << 24;
  constexpr std::uint64_t has_nvm_commands = std::uint64_t{1} << 37;
  const auto property = static_cast<Property>(command.dwords[1]);
  const bool is_wide = (command.dwords[0] & 7) == 1;
  if (command.dwords[1] > UINT8_MAX || is_wide != (property == Property::capabilities))
    return {StatusCode::invalid_field};
  switch (property) {
    case Property::capabilities:
      return {.result =
                  (limits_.queue_entries - 1) | needs_contiguous_queues | ready_within_7_5_seconds | has_nvm_commands};
    case Property::version:
      return {.result = nvme_version};
    case Property::configuration:
      return {.result = configuration_};
    case Property::status:
      return {.result = (is_ready_ ? 1U : 0U) | (is_shut_down() ? 2U << 2 : 0U)};
  }
  return {StatusCode::invalid_field};
}

Outcome Controller::set_property(const Command& command) {
  if (command.dwords[1] != static_cast<std::uint32_t>(Property::configuration) || (command.dwords[0] & 7) != 0)
    return {StatusCode::invalid_field};
  configuration_ = command.dwords[2];
  const bool enables = (configuration_ & 1) != 0;
  if (enables) association_.enable();
  if (!enables && is_ready_) {
    association_.reset();
    wanted_events_ = 0;
    is_event_masked_ = false;
  }
  is_ready_ = enables;
  return {};
}

Outcome Controller::get_feature(const Command& command) const {
  switch (static_cast<Feature>(command.dwords[0])) {
    case Feature::write_cache:
      return {.result = 1};
    case Feature::queue_count:
      return {.result = (limits_.io_queues - 1) * 0x10001};
    case Feature::async_events:
      return {.result = wanted_events_};
    case Feature::keep_alive:
      return {.result = static_cast<std::uint64_t>(keep_alive_ / std::chrono::milliseconds(1))};
  }
  return {StatusCode::invalid_field};
}

Outcome Controller::set_feature(const Command& command) {
  const std::uint32_t value = command.dwords[1];
  switch (static_cast<Feature>(command.dwords[0])) {
    case Feature::write_cache:
      return {(value & 1) != 0 ? StatusCode::success : StatusCode::feature_not_changeable};
    case Feature::queue_count:
      if ((value & 0xFFFF) == 0xFFFF || value >> 16 == 0xFFFF) return {StatusCode::invalid_field};
      break;
    case Feature::async_events:
      wanted_events_ = value;
      break;
    case Feature::keep_alive:
      keep_alive_ = std::chrono::milliseconds(value);
      break;
  }
  return get_feature(command);
}

void Controller::note_changes() {
  const std::uint64_t generation = table_.catalog().generation;
  if (std::exchange(known_generation_, generation) == generation) return;
  auto earlier = std::exchange(known_, {});
  for (const auto& space : namespaces()) {
    if (const auto same = earlier.find(space->id); same != earlier.end() && same->second.lock() == space)
      earlier.erase(same);
    else
      earlier[space->id];
    known_[space->id] = space;
  }
  for (const auto& [id, space] : earlier) changed_.insert(id);
  has_event_ = has_event_ || is_discovery() || !earlier.empty();
}

std::optional<std::uint32_t> Controller::take_event() {
  const bool is_wanted = (wanted_events_ & (is_discovery() ? discovery_events : namespace_events)) != 0;
  if (!has_event_ || is_event_masked_ || !is_wanted) return std::nullopt;
  has_event_ = false;
  is_event_masked_ = true;
  return is_discovery() ? discovery_changed : namespaces_changed;
}

}  // namespace uroce::nvme

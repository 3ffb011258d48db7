#include "target.hpp"

namespace uroce::nvme {
namespace {

/// Higher IDs are reserved.
constexpr std::uint32_t max_controller_id = 0xFFEF;

}  // namespace

Association::~Association() {
  if (observer_) observer_(who, traffic_, failure_.empty() ? "ok" : failure_);
}

Outcome Association::join(std::uint16_t queue) {
  const std::scoped_lock lock(mutex_);
  if (!is_enabled_ || !queues_.insert(queue).second) return {StatusCode::sequence_error};
  return {.result = resets()};
}

void Association::leave(std::uint16_t queue, std::uint32_t resets_at_joining) {
  const std::scoped_lock lock(mutex_);
  if (resets_at_joining == resets()) queues_.erase(queue);
}

void Association::add_traffic(Traffic traffic) {
  const std::scoped_lock lock(mutex_);
  traffic_.read += traffic.read;
  traffic_.written += traffic.written;
}

void Association::enable() {
  const std::scoped_lock lock(mutex_);
  is_enabled_ = true;
}

void Association::reset() {
  const std::scoped_lock lock(mutex_);
  is_enabled_ = false;
  queues_.clear();
  ++resets_;
}

void Association::note_failure(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  if (failure_.empty()) failure_ = reason;
}

std::shared_ptr<Association> Target::associate(const Connected& who) {
  const std::scoped_lock lock(mutex_);
  for (std::uint32_t tries = 0; tries < max_controller_id; ++tries) {
    const auto id = static_cast<std::uint16_t>(next_id_++ % max_controller_id + 1);
    if (!associations_[id].expired()) continue;
    // With `make_shared`, the weak pointer would keep the memory of every association that has ended.
    std::shared_ptr<Association> association = std::make_unique<Association>(id, who, observer_);
    associations_[id] = association;
    return association;
  }
  return nullptr;
}

std::shared_ptr<Association> Target::find(std::uint16_t controller) {
  const std::scoped_lock lock(mutex_);
  const auto found = associations_.find(controller);
  return found != associations_.end() ? found->second.lock() : nullptr;
}

void Target::report(const Connected& who, std::string_view result) const {
  if (observer_) observer_(who, {}, result);
}

}  // namespace uroce::nvme

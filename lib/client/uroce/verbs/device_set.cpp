#include "device_set.hpp"

namespace uroce::verbs {
namespace {

std::mutex replacing_set;
DeviceSet* newest_set = nullptr;

}  // namespace

DeviceSet& DeviceSet::current() {
  static constexpr auto is_ours = [] { return newest_set != nullptr && !newest_set->is_inherited_; };
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] {
        replacing_set.lock();
        if (is_ours()) newest_set->mutex_.lock();
      },
      [] {
        if (is_ours()) newest_set->mutex_.unlock();
        replacing_set.unlock();
      },
      [] {
        PageWatch::stop();
        if (is_ours()) newest_set->disown();
        replacing_set.unlock();
      });

  const std::lock_guard lock(replacing_set);
  if (is_ours()) {
    const std::lock_guard set_lock(newest_set->mutex_);
    if (newest_set->has_daemon()) return *newest_set;
  }
  return *(newest_set = new DeviceSet(newest_set));
}

void DeviceSet::disown() {
  for (Session* session : sessions()) session->attachment().disown();
  for (DeviceSet* set = this; set != nullptr; set = set->predecessor_) {
    set->is_inherited_ = true;
    for (Session* session : set->sessions()) session->mark_inherited();
  }
}

Session* DeviceSet::find(PortIndex index) const {
  for (Session* session : sessions())
    if (session->port().index == index) return session;
  return nullptr;
}

PortIndex DeviceSet::count_ports() {
  if (session_count_ != 0) return sessions_[0]->port().port_count;
  // Nothing would have told this process of the daemon's end.
  descriptions_ = {};
  return port(0).port_count;
}

const attach::Welcome& DeviceSet::port(PortIndex index) {
  if (const Session* session = find(index)) return session->port();
  std::optional<attach::Welcome>& known = descriptions_.at(index);
  if (known) return *known;
  shm::MessageSocket daemon = attach::connect_to_port(options_.socket, index);
  return known.emplace(attach::greet(daemon).welcome);
}

Session& DeviceSet::attach(PortIndex index) {
  if (Session* session = find(index)) return *session;
  require_daemon();
  options_.port = index;
  auto* const session = new Session(*this, mutex_.lock_of_device(session_count_), options_);
  return *(sessions_.at(session_count_++) = session);
}

void DeviceSet::push() const {
  for (Session* session : sessions()) session->progress().push();
}

bool DeviceSet::is_busy_besides(const Session& session, Time now) const {
  return std::ranges::any_of(sessions(), [&](Session* other) {
    return other != &session && other->progress().was_active_since(now - YieldPolicy::longest_spin);
  });
}

void DeviceSet::wait_until(const std::function<bool()>& done) {
  if (done()) return;
  push();
  ++waiters_;
  changed_.wait(mutex_, done);
  --waiters_;
}

void DeviceSet::lose_daemon() {
  if (has_lost_daemon_.exchange(true)) return;
  std::fputs("uroce: the daemon has ended, so the RDMA device is gone\n", stderr);
  for (Session* session : sessions()) {
    if (!session->has_daemon()) continue;
    session->attachment().lose_daemon();
    session->progress().push();
  }
  on_daemon_lost();
  for (const int writer : channel_writers) send(writer, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  announce_change();
}

}  // namespace uroce::verbs

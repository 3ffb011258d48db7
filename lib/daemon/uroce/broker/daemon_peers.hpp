#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include <uroce/attach/protocol.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce::broker {

/// The remote QPs that the daemon's own QPs are connected to, on any lcore. No program may send to those.
class DaemonPeers : Pinned {
 public:
  /// Before the engine connects any QP. This must outlive the engine's QPs.
  void follow(engine::Engine& engine) {
    engine.observe_peers([this](std::uint32_t qp, const Path* path, std::uint32_t peer_qp) {
      remove(qp);
      if (path != nullptr) add(qp, {path->destination, peer_qp});
    });
  }

  void add(std::uint32_t qp, const attach::RemoteQp& peer) {
    const std::lock_guard lock(mutex_);
    by_qp_[qp] = peers_.insert(peer);
    added_.insert(peer);
    has_added_ = true;
  }
  void remove(std::uint32_t qp) {
    const std::lock_guard lock(mutex_);
    const auto entry = by_qp_.extract(qp);
    if (!entry) return;
    const attach::RemoteQp peer = *entry.mapped();
    peers_.erase(entry.mapped());
    if (!peers_.contains(peer)) added_.erase(peer);
  }
  bool contains(const attach::RemoteQp& peer) const {
    const std::lock_guard lock(mutex_);
    return peers_.contains(peer);
  }

  /// It takes no lock.
  bool has_added() const { return has_added_.load(std::memory_order_relaxed); }
  /// The peers that are new since the last call.
  std::set<attach::RemoteQp> take_added() {
    const std::lock_guard lock(mutex_);
    has_added_ = false;
    return std::exchange(added_, {});
  }

 private:
  mutable std::mutex mutex_;
  std::multiset<attach::RemoteQp> peers_;
  std::map<std::uint32_t, std::multiset<attach::RemoteQp>::iterator> by_qp_;
  std::set<attach::RemoteQp> added_;
  std::atomic<bool> has_added_ = false;
};

}  // namespace uroce::broker

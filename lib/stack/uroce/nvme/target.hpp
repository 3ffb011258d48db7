#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include <uroce/base/pinned.hpp>
#include <uroce/nvme/subsystem.hpp>

namespace uroce::nvme {

/// Who has connected, and to what.
struct Connected {
  IpAddress peer{};
  std::string subsystem{};
  std::string host{};
  Uuid host_id{};
};

/// Payload that a host has read and written.
struct Traffic {
  std::uint64_t read = 0;
  std::uint64_t written = 0;
};

/// It is told when a host connects, is refused, or has gone, from any lcore.
using AccessObserver = std::function<void(const Connected& who, Traffic traffic, std::string_view result)>;

/// What the queues of one controller share. They may be on any lcores, and it lasts until the last of them has closed.
class Association : Pinned {
 public:
  Association(std::uint16_t controller, Connected connected, const AccessObserver& observer)
      : id(controller), who(std::move(connected)), observer_(observer) {}
  ~Association();

  /// An I/O queue is valid for as long as this stays what it was when the queue joined.
  std::uint32_t resets() const { return resets_.load(std::memory_order_relaxed); }
  /// Fails unless the controller is enabled, and the queue's ID is free. Otherwise the result is `resets`.
  Outcome join(std::uint16_t queue);
  void leave(std::uint16_t queue, std::uint32_t resets_at_joining);
  void add_traffic(Traffic traffic);

  /// Why a queue failed. The first reason counts.
  void note_failure(std::string_view reason);

  // For the admin queue.
  void enable();
  void reset();

  const std::uint16_t id;
  const Connected who;

 private:
  const AccessObserver& observer_;
  std::atomic<std::uint32_t> resets_ = 0;
  std::mutex mutex_;
  bool is_enabled_ = false;
  std::set<std::uint16_t> queues_;
  Traffic traffic_;
  std::string failure_;
};

struct TargetLimits {
  std::uint32_t io_queues = 64;
  std::uint32_t queue_entries = 1024;
  /// A power of two, from 8 KiB to 8 MiB.
  std::uint32_t transfer_bytes = 128 << 10;
  /// The data that may follow a command in its capsule: 0 or 4,096.
  std::uint32_t capsule_bytes = page_bytes;
};

/// What all lcores of a target share: its controllers. It must outlive their queues.
class Target : Pinned {
 public:
  /// Controller IDs count up from `seed`. After a restart they should differ from those that hosts still remember.
  explicit Target(std::uint32_t seed, const TargetLimits& with = {}, AccessObserver observer = {})
      : limits(with), observer_(std::move(observer)), next_id_(seed) {}

  /// Null if every controller ID is taken.
  std::shared_ptr<Association> associate(const Connected& who);
  std::shared_ptr<Association> find(std::uint16_t controller);
  void report(const Connected& who, std::string_view result) const;

  const TargetLimits limits;

 private:
  AccessObserver observer_;
  std::mutex mutex_;
  std::uint32_t next_id_;
  std::map<std::uint16_t, std::weak_ptr<Association>> associations_;
};

}  // namespace uroce::nvme

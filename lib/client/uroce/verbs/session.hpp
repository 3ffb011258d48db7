#pragma once

#include <map>

#include <uroce/engine/engine.hpp>

#include "objects.hpp"
#include "progress_thread.hpp"
#include "strict_mode.hpp"

namespace uroce::verbs {

using attach::PortIndex;

/// One of a process's devices, with all that the program has made on it. Like its `DeviceSet`, it is never destroyed.
/// Unless a call says otherwise, it needs all of that set's locks.
class Session final : ProgressThread::Client, Pinned {
 public:
  using OnNotice = std::function<void(const control::Notice&)>;

  /// Attaches to the port. Throws if it cannot.
  Session(DeviceSet& devices, DeviceLock& mutex, const AttachOptions& options);

  DeviceSet& devices() const { return devices_; }
  DeviceLock& mutex() { return mutex_; }
  ProgressThread& progress() { return progress_; }
  /// Null unless `is_strict()`.
  StrictMode* strict() { return strict_.get(); }
  Objects& objects() { return objects_; }
  Attachment& attachment() { return attachment_; }
  Device& device() { return attachment_.device(); }
  const attach::Welcome& port() const { return attachment_.port(); }
  std::uint32_t max_qps() const { return attachment_.max_qps(); }
  /// A forked child may not use what its parent made.
  bool is_inherited() const { return is_inherited_; }
  void mark_inherited() { is_inherited_ = true; }
  bool has_daemon() const { return !attachment_.has_lost_daemon(); }
  void require_daemon() const;

  /// Returns once the daemon has handled all that was sent to it.
  void wait_for_daemon();

  /// The two shards share a lock from now on.
  void join(ShardIndex one, ShardIndex other);
  void join_all_shards();
  /// Lets threads use different groups of shards at once. It takes the locks itself.
  [[gnu::noinline]] void split();

  void submit(const control::Request& request) { attachment_.submit(request); }
  control::Handle fresh_handle();
  /// A listener's handler also gets the requests that come to it.
  void expect(control::Handle handle, OnNotice handler) { handlers_[handle] = std::move(handler); }
  void forget(control::Handle handle) { handlers_.erase(handle); }
  /// Submits a request under its handle, and waits for the first notice.
  control::Notice ask(const control::Request& request);

  /// Queues the new events and notifications of a shard's group for the program. It needs only that group's lock.
  void deliver(ShardIndex shard) override;
  /// Withdraws the unread events that name an object, and waits until those that were read are acknowledged.
  void retire(ibv_context* context, const void* object, const EventCounts& counts);

 private:
  void raise_port_event(ibv_event_type type);
  void on_notice(const control::Notice& notice);
  [[gnu::noinline]] void deliver_from(Device& device);
  void report(const Event& event);

  DeviceSet& devices_;
  DeviceLock& mutex_;
  Attachment attachment_;
  Objects objects_{*this};
  std::map<control::Handle, OnNotice> handlers_;
  std::uint32_t last_handle_ = 0;
  bool is_inherited_ = false;
  ProgressThread progress_;
  std::unique_ptr<StrictMode> strict_;
};

/// Whether `uroce run --verbose` asked for the causes of failures and drops.
bool is_verbose();
bool is_strict();
/// Of the object that an event names, or null.
EventCounts* counts_named_by(const ibv_async_event& event);

}  // namespace uroce::verbs

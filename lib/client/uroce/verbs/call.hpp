#pragma once

#include <uroce/base/no_cancellation.hpp>

#include "device_set.hpp"

// How a C entry point runs its work: under the devices' locks, with exceptions turned into errno.
namespace uroce::verbs {

/// Sets errno, and returns it.
[[gnu::noinline]] int fail_with(const std::exception& failure, const char* call);
[[gnu::noinline]] int fail_with(int error, std::string_view cause, const char* call);

/// 0, or the error.
int catching(auto&& work, const char* call) {
  try {
    work();
    return 0;
  } catch (const std::exception& failure) {
    return fail_with(failure, call);
  }
}

/// The same, for work that may make system calls.
int guarded(auto&& work, const char* call = __builtin_FUNCTION()) {
  const NoCancellation uninterrupted;
  return catching(work, call);
}

/// For a `Session` or a `DeviceSet`.
void require_own(const auto& owner) {
  require(!owner.is_inherited(), "this was made before a fork; open the device anew", EACCES);
}

/// For the data path: runs `work` under the lock of one shard's group.
int on_shard(Session& session, const std::atomic<ShardIndex>& shard, auto&& work,
             const char* call = __builtin_FUNCTION()) {
  return catching(
      [&] {
        require_own(session);
        bool should_split = false;
        {
          const DeviceLock::GroupGuard guard(session.mutex(), shard);
          should_split = session.attachment().shards() != 1 && session.mutex().note_caller();
          work(session);
        }
        if (should_split) [[unlikely]]
          session.split();
      },
      call);
}

/// Runs `work` under all locks of all devices.
int locked(DeviceSet& devices, auto&& work, const char* call = __builtin_FUNCTION()) {
  return guarded(
      [&] {
        require_own(devices);
        const std::lock_guard lock(devices.mutex());
        work(devices);
      },
      call);
}
int locked(Session& session, auto&& work, const char* call = __builtin_FUNCTION()) {
  return locked(session.devices(), [&](DeviceSet&) { work(session); }, call);
}

/// The same, and then polls the engines, because `work` may have given them something to send.
int attempt(DeviceSet& devices, auto&& work, const char* call = __builtin_FUNCTION()) {
  return locked(
      devices,
      [&](DeviceSet&) {
        work(devices);
        devices.push();
      },
      call);
}
int attempt(Session& session, auto&& work, const char* call = __builtin_FUNCTION()) {
  return locked(
      session,
      [&](Session&) {
        work(session);
        session.progress().push();
      },
      call);
}

/// What `make` returns, or null. `owner` is a `Session` or a `DeviceSet`.
template <typename Owner, typename Make>
auto create(Owner& owner, Make&& make, const char* call = __builtin_FUNCTION()) {
  std::invoke_result_t<Make, Owner&> made = nullptr;
  locked(
      owner,
      [&](Owner&) {
        owner.require_daemon();
        made = make(owner);
      },
      call);
  return made;
}

/// The same, for an object that is made from a context alone.
template <typename Make>
auto create_on(ibv_context* context, Make&& make, const char* call = __builtin_FUNCTION()) {
  const auto make_if_open = [&](Session& session) {
    if (own(context).is_closed) refuse_destroyed(EINVAL);
    return make(session);
  };
  return create(session_of(context), make_if_open, call);
}

/// For the calls that return -1 and not the error.
inline int minus_one_for(int error) { return error == 0 ? 0 : -1; }

/// Runs `work`, which asks the daemon for a device, under the locks of the process's current set. Returns that set. If
/// `work` throws, it returns null with ENODEV, and prints the cause once.
DeviceSet* with_devices(const std::function<void(DeviceSet&)>& work);
/// The same, only to see that there is a daemon.
inline DeviceSet* find_devices() { return with_devices(&DeviceSet::count_ports); }

/// Blocks until `take()` has an event, or fails with -1.
int next_event(DeviceSet& devices, const int& descriptor, auto&& take, const char* call = __builtin_FUNCTION()) {
  for (;;) {
    bool taken = false;
    int watched = -1;
    const auto look = [&](DeviceSet&) {
      watched = descriptor;
      taken = take();
    };
    if (locked(devices, look, call) != 0) return -1;
    if (taken) return 0;
    if (!wait_for_event(watched)) return -1;
  }
}

}  // namespace uroce::verbs

#pragma once

#include <uroce/base/no_cancellation.hpp>

#include "session.hpp"

// How a C entry point runs its work: under the session's locks, with exceptions turned into errno.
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

inline void require_own(const Session& session) {
  require(!session.is_inherited(), "this was made before a fork; open the device anew", EACCES);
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

/// Runs `work` under all locks.
int locked(Session& session, auto&& work, const char* call = __builtin_FUNCTION()) {
  return guarded(
      [&] {
        require_own(session);
        const std::lock_guard lock(session.mutex());
        work(session);
      },
      call);
}

/// The same, and then polls the engine, because `work` may have given it something to send.
int attempt(Session& session, auto&& work, const char* call = __builtin_FUNCTION()) {
  return locked(
      session,
      [&](Session&) {
        work(session);
        session.progress().push();
      },
      call);
}

/// What `make` returns, or null.
template <typename Make>
auto create(Session& session, Make&& make, const char* call = __builtin_FUNCTION()) {
  std::invoke_result_t<Make, Session&> made = nullptr;
  locked(
      session,
      [&](Session&) {
        session.require_daemon();
        made = make(session);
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

/// Null, with errno set and the cause printed once, if there is no daemon.
Session* find_session();

/// Blocks until `take(session)` has an event, or fails with -1.
int next_event(Session& session, const int& descriptor, auto&& take, const char* call = __builtin_FUNCTION()) {
  for (;;) {
    bool taken = false;
    int watched = -1;
    const auto look = [&](Session&) {
      watched = descriptor;
      taken = take(session);
    };
    if (locked(session, look, call) != 0) return -1;
    if (taken) return 0;
    if (!wait_for_event(watched)) return -1;
  }
}

}  // namespace uroce::verbs

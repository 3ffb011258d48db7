#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>

namespace uroce {

/// How a child differs from its parent. The steps are taken in this order.
struct ChildOptions {
  /// The child gets this signal when the thread that started it ends, however that happens. 0 is no signal.
  int parent_death_signal = 0;
  /// Each key is a descriptor of the child, and becomes a copy of the parent's descriptor in its value.
  std::map<int, int> descriptors{};
  /// Closes every descriptor above those in `descriptors`, but never a standard stream.
  bool closes_other_descriptors = false;
  /// Added to the environment. This allocates, so the parent must have no other thread.
  std::map<std::string, std::string> variables{};
  /// Runs in the child.
  std::function<void()> prepare{};
};

/// The one way to start a process. The constructors throw std::system_error. A status is as from `waitpid`.
class ChildProcess : Pinned {
 public:
  /// Runs a program, which is looked for in the PATH unless its name has a slash.
  ChildProcess(std::vector<std::string> command, const ChildOptions& options);
  /// Runs `body` in a copy of this process, which has only the calling thread, and exits with what it returns.
  ChildProcess(const std::function<int()>& body, const ChildOptions& options);
  /// Kills a child that still runs. It does not wait, because a child that is stuck in a driver would not die.
  ~ChildProcess();

  /// Does nothing once the child has ended.
  void send_signal(int number);
  int wait();
  /// The status, or nothing if the child still runs after `timeout`.
  std::optional<int> wait_for(Duration timeout);
  /// Gives the child `grace` to end by itself, then kills it. Returns its status.
  int stop(Duration grace = {});
  /// Lets the child outlive this object.
  void detach();

 private:
  struct Handle;

  std::unique_ptr<Handle> handle_;
};

}  // namespace uroce

#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace uroce::daemon {

class Worker;

/// Any thread may post tasks for one lcore to run. The lcore never waits for the lock: it tries again at its next step.
class TaskQueue {
 public:
  using Task = std::function<void(Worker&)>;

  /// `wake` ends the lcore's sleep.
  void on_post(std::function<void()> wake) {
    const std::scoped_lock lock(mutex_);
    wake_ = std::move(wake);
  }

  void post(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_tasks_.store(true, std::memory_order_relaxed);
    if (wake_) wake_();
  }

  bool has_tasks() const { return has_tasks_.load(std::memory_order_relaxed); }

  void run_on(Worker& worker) {
    if (!has_tasks()) [[likely]]
      return;
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    has_tasks_.store(false, std::memory_order_relaxed);
    const std::vector<Task> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const Task& task : tasks) task(worker);
  }

 private:
  std::atomic<bool> has_tasks_ = false;
  std::mutex mutex_;
  std::vector<Task> tasks_;
  std::function<void()> wake_;
};

}  // namespace uroce::daemon

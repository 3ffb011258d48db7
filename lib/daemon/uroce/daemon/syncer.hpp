#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include <uroce/daemon/mapped_file.hpp>

namespace uroce::daemon {

/// Makes ranges of files durable, on a thread of its own.
class Syncer : Pinned {
 public:
  struct Job {
    std::shared_ptr<MappedFile> file;
    Bytes range;
    std::function<void(bool durable)> done;
  };

  /// Does not block. A job fails at once while too many are waiting.
  void submit(Job job);

 private:
  static constexpr std::size_t max_jobs = 1 << 16;

  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Job> jobs_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace uroce::daemon

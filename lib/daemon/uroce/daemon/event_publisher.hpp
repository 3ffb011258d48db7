#pragma once

#include <deque>
#include <thread>

#include <uroce/daemon/config.hpp>
#include <uroce/daemon/file_changes.hpp>
#include <uroce/daemon/lock_file.hpp>
#include <uroce/daemon/record_queue.hpp>

namespace uroce::daemon {

/// Publishes receive completions in the ring. Its thread appends them, and their payloads, to the files asked for.
class EventPublisher : Pinned {
 public:
  struct Losses {
    std::uint64_t json_overruns = 0;
    std::uint64_t record_overruns = 0;
    std::uint64_t write_errors = 0;
  };

  /// Checks the files, and starts the thread. Throws std::runtime_error.
  EventPublisher(const EventsConfig& config, std::uint32_t lcores);
  /// Makes the files. Call it once, before any of the rest. Throws std::runtime_error.
  void open(FileChanges& changes);

  /// How much of a WRITE's payload `publish` needs.
  std::size_t wanted_bytes() const { return queues_.empty() ? ReceiveEvent::head_bytes : config_.record_buffer; }
  // On that lcore. They do not block.
  void publish(std::uint32_t lcore, const ReceiveEvent& event, const Payload& payload);
  /// Publishes the events whose payloads have been recorded. Returns when it next needs a step.
  Time step(std::uint32_t lcore, Time now) {
    return queues_.empty() || queues_[lcore].empty() ? never : publish_ready(lcore, now);
  }

  /// For log rotation. It waits a second at most for the thread to do it.
  void reopen();
  const MappedFile& ring_file() const { return ring_->file(); }
  /// Why the ring's readers get no more events, or nothing.
  std::string ring_error() const;
  Losses losses() const;

 private:
  Time publish_ready(std::uint32_t lcore, Time now);

  void run(const std::stop_token& stop);
  // These are false if there was nothing to write.
  bool write_payloads();
  bool write_lines();
  /// Writes the line of every payload that is in the record file.
  void catch_up(const std::stop_token& stop);
  void reopen_files(const std::stop_token& stop);

  EventsConfig config_;
  std::uint32_t lcores_;
  AppendFile json_;
  AppendFile record_;
  LockFile ring_lock_;
  std::unique_ptr<EventRing> ring_;
  std::unique_ptr<EventReader> reader_;
  std::deque<RecordQueue> queues_;
  /// Events whose lines could not be written, and that no overrun line tells of yet.
  std::uint64_t unreported_ = 0;
  std::chrono::steady_clock::time_point next_attempt_{};
  std::atomic<bool> is_open_ = false;
  std::atomic<std::uint64_t> reopens_asked_ = 0;
  std::atomic<std::uint64_t> reopens_done_ = 0;
  std::atomic<std::uint64_t> json_overruns_ = 0;
  std::atomic<std::uint64_t> write_errors_ = 0;
  std::jthread thread_;
};

}  // namespace uroce::daemon

#pragma once

#include <uroce/base/pinned.hpp>
#include <uroce/nvme/subsystem.hpp>

namespace uroce::nvme {

struct DiskRequest {
  /// After `zero` the range must read as zeros. `deallocate` may do nothing.
  enum class Kind : std::uint8_t { read, write, flush, zero, deallocate };

  /// `abandoned` once its queue has closed, so that no host will hear of its end.
  enum class State : std::uint8_t { idle, started, abandoned };

  /// As long as Linux waits for a command.
  static constexpr std::uint8_t stall_seconds = 30;

  bool has_stalled() const { return seconds == stall_seconds; }
  bool changes_data() const { return kind != Kind::read && kind != Kind::flush; }

  Kind kind = Kind::read;
  State state = State::idle;
  /// For `write` and `zero`: it ends only once the data would survive a loss of power.
  bool is_durable = false;
  /// How long it has been under way, up to `stall_seconds`.
  std::uint8_t seconds = 0;
  StatusCode status = StatusCode::success;
  const Namespace* space = nullptr;
  // The disk may advance these three as it works.
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::uint8_t* data = nullptr;
  /// That of the command's work requests, so it names the queue too.
  std::uint64_t id = 0;
};

/// Does one lcore's I/O for the namespaces that are not in memory. No call may block.
class Disk : Pinned {
 public:
  virtual ~Disk() = default;

  /// The request and its data must last until `poll` has returned it.
  virtual void start(DiskRequest& request) = 0;
  /// Its host may send the command again on another queue, and then write newer data. So the request must not change
  /// the disk after any that starts later, on any lcore. `poll` still returns it.
  virtual void abandon(const DiskRequest& /*request*/) {}
  /// Once, when the request `has_stalled`.
  virtual void note_stall(const DiskRequest& /*request*/) {}
  /// Appends the requests that have ended, with their `status` set.
  virtual void poll(std::vector<DiskRequest*>& ended) = 0;
};

}  // namespace uroce::nvme

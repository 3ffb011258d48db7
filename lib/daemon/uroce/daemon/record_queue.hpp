#pragma once

#include <uroce/base/ring.hpp>
#include <uroce/daemon/append_file.hpp>
#include <uroce/daemon/byte_ring.hpp>
#include <uroce/daemon/event_ring.hpp>
#include <uroce/transport/write_copies.hpp>

namespace uroce::daemon {

/// A message's bytes: a SEND's in its receive buffer, or a WRITE's in its copy. A WRITE's may be only its first `size`.
struct Payload {
  std::size_t size = 0;
  const std::uint8_t* bytes = nullptr;
  const WriteCopies* copies = nullptr;
  std::uint32_t copy = Completion::no_copy;

  /// Calls `visit(Bytes)` for each piece of the first `most` bytes.
  void for_each_piece(std::size_t most, auto&& visit) const {
    if (copies != nullptr)
      copies->for_each_piece(copy, std::min(size, most), visit);
    else
      visit(Bytes(bytes, std::min(size, most)));
  }
};

/// Carries one lcore's payloads to the thread that writes the record file. It holds each event back until its payload
/// is in the file, so that no event names a payload that is missing.
class RecordQueue : Pinned {
 public:
  explicit RecordQueue(std::size_t buffer_bytes);

  // On the lcore.
  bool empty() const { return events_.empty(); }
  bool full() const { return events_.full(); }
  /// It must not be full.
  void push(const ReceiveEvent& event, const Payload& payload);
  /// Whether the oldest event has nothing more to wait for.
  bool has_ready() const;
  /// Publishes the oldest event. If that is not ready, it names no payload.
  void publish_oldest(const EventRing& ring, std::uint32_t lane);

  // On the writing thread.
  /// False if there was nothing to write.
  bool write_to(AppendFile& file, std::atomic<std::uint64_t>& write_errors);
  /// Whether every payload that has been written has had its event published.
  bool is_settled() const { return published_end_.load(std::memory_order_acquire) >= written_end_; }

  /// Events that name no payload.
  std::uint64_t overruns() const { return overruns_; }

 private:
  struct PayloadHeader {
    /// Its event's index.
    std::uint64_t event;
    std::uint64_t size;
  };

  ByteRing payloads_;
  /// A `record_offset` of 0 means that the payload is queued.
  Ring<ReceiveEvent> events_;
  /// Beside `events_`: where each payload was written.
  std::vector<std::atomic<std::uint64_t>> offsets_;
  std::atomic<std::uint64_t> published_end_ = 0;
  std::atomic<std::uint64_t> overruns_ = 0;
  /// The events before this index have their `offsets_`.
  std::atomic<std::uint64_t> written_end_ = 0;
  std::vector<std::uint8_t> taken_;
  std::vector<PayloadHeader> headers_;
};

}  // namespace uroce::daemon

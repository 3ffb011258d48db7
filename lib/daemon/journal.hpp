#pragma once

#include <deque>
#include <thread>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/daemon/byte_ring.hpp>
#include <uroce/daemon/config.hpp>
#include <uroce/daemon/event_ring.hpp>

namespace uroce::daemon {

/// Publishes receive completions in the ring. Its thread appends them, and their payloads, to the files asked for.
class Journal : Pinned {
 public:
  struct Losses {
    std::uint64_t json_overruns = 0;
    std::uint64_t record_overruns = 0;
    std::uint64_t write_errors = 0;
  };

  /// Throws std::runtime_error.
  Journal(const EventsConfig& config, std::uint32_t lcores);

  /// On that lcore. It does not block.
  void publish(std::uint32_t lcore, ReceiveEvent event, Bytes payload);
  bool ring_is_broken() const { return ring_.file().broken(); }
  Losses losses() const { return {json_overruns_, record_overruns_, write_errors_}; }

 private:
  struct Output {
    Output() = default;
    explicit Output(std::filesystem::path name);

    std::filesystem::path path;
    FileDescriptor file;
    bool failing = false;
  };

  struct PayloadHeader {
    std::uint64_t offset;
    std::uint64_t size;
  };

  void run(const std::stop_token& stop);
  /// False if there was nothing to write.
  bool write_payloads();
  bool write_lines();
  bool write(Output& output, Bytes bytes, std::uint64_t offset);

  FileDescriptor ring_lock_;
  EventRing ring_;
  EventReader reader_{ring_};
  Output json_;
  Output record_;
  std::deque<ByteRing> payloads_;
  std::vector<std::uint8_t> taken_;
  std::atomic<std::uint64_t> record_end_ = 0;
  std::atomic<std::uint64_t> json_overruns_ = 0;
  std::atomic<std::uint64_t> record_overruns_ = 0;
  std::atomic<std::uint64_t> write_errors_ = 0;
  std::jthread thread_;
};

}  // namespace uroce::daemon

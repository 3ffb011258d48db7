#pragma once

#include <atomic>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include <uroce/daemon/mapped_file.hpp>
#include <uroce/wire/address.hpp>

// Receive completions, in a file that any number of local programs may map. docs/daemon/events.md has its layout.
namespace uroce::daemon {

struct ReceiveEvent {
  static constexpr std::uint64_t not_recorded = ~std::uint64_t{0};
  static constexpr std::size_t head_bytes = 64;

  /// Since the Unix epoch.
  std::uint64_t time_ns = 0;
  /// Where a WRITE began, as its sender names it.
  std::uint64_t address = 0;
  std::uint64_t record_offset = not_recorded;
  std::uint32_t length = 0;
  std::uint32_t immediate = 0;
  std::uint32_t qp = 0;
  std::uint32_t rkey = 0;
  /// Otherwise a SEND.
  std::uint8_t is_write = 0;
  std::uint8_t has_immediate = 0;
  std::uint8_t has_head_crc = 0;
  std::uint8_t reserved = 0;
  /// The CRC-32 of the payload's first `head_bytes`, by which a reader can tell that a later WRITE has taken its place.
  std::uint32_t head_crc = 0;
  IpAddress source{};

  /// One line, without its end.
  std::string to_json() const;
};
static_assert(sizeof(ReceiveEvent) == 64);

/// Each lcore writes a lane of its own, and never waits for a reader.
class EventRing {
 public:
  /// For the daemon. It goes on where an earlier daemon stopped, so that readers outlive a restart.
  EventRing(const std::filesystem::path& path, std::uint32_t lanes, std::uint32_t entries);
  /// Throws std::runtime_error if the daemon could not have its ring there. It changes nothing.
  static void check(const std::filesystem::path& path);
  /// For readers. Throws std::runtime_error.
  explicit EventRing(const std::filesystem::path& path);

  std::uint32_t lanes() const { return header_.lanes; }
  std::uint32_t entries() const { return header_.entries; }
  const MappedFile& file() const { return file_; }

  /// How many events the lane has ever been given.
  std::atomic_ref<std::uint64_t> count(std::uint32_t lane) const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(block(1 + lane)));
  }
  std::uint8_t* slot(std::uint32_t lane, std::uint64_t number) const {
    return block(1 + lanes() + std::size_t{lane} * entries() + (number & (entries() - 1)));
  }

  void publish(std::uint32_t lane, const ReceiveEvent& event) const {
    const std::uint64_t number = count(lane).load(std::memory_order_relaxed);
    // A reader that sees any of the new bytes must also see the count that makes the slot's old event stale.
    std::atomic_thread_fence(std::memory_order_release);
    const auto words = std::bit_cast<Words>(event);
    for (std::size_t i = 0; i < words.size(); ++i) word(lane, number, i).store(words[i], std::memory_order_relaxed);
    count(lane).store(number + 1, std::memory_order_release);
  }
  /// It may be torn, if the writer has come round meanwhile.
  ReceiveEvent read(std::uint32_t lane, std::uint64_t number) const {
    Words words{};
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = word(lane, number, i).load(std::memory_order_relaxed);
    return std::bit_cast<ReceiveEvent>(words);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(ReceiveEvent) / sizeof(std::uint64_t)>;

  std::atomic_ref<std::uint64_t> word(std::uint32_t lane, std::uint64_t number, std::size_t index) const {
    return std::atomic_ref(reinterpret_cast<std::uint64_t*>(slot(lane, number))[index]);
  }

  struct Header {
    std::array<char, 8> magic{'U', 'R', 'O', 'C', 'E', 'E', 'V', '1'};
    std::uint32_t lanes = 0;
    std::uint32_t entries = 0;

    std::uint64_t file_size() const { return (1 + lanes * (std::uint64_t{entries} + 1)) * sizeof(ReceiveEvent); }
    bool operator==(const Header&) const = default;
  };

  static std::optional<Header> header_in(const std::filesystem::path& path);
  static std::uint64_t prepare_file(const std::filesystem::path& path, const Header& wanted);
  std::uint8_t* block(std::size_t index) const { return file_.bytes().data() + index * sizeof(ReceiveEvent); }

  Header header_;
  MappedFile file_;
};

/// Follows a ring from the moment that it is made, or from the ring's first event.
class EventReader {
 public:
  explicit EventReader(const EventRing& ring, bool from_first = false);

  static std::string overrun_line(std::uint64_t count);

  /// Each lane's events come in order.
  std::optional<ReceiveEvent> next();
  /// Events that were overwritten before this reader got to them.
  std::uint64_t overruns() const { return overruns_; }
  /// Appends up to `most` events as JSON lines, with {"overrun":COUNT} where some are missing. Returns how many.
  std::size_t append_json(std::string& lines, std::size_t most);

 private:
  std::optional<ReceiveEvent> next_in(std::uint32_t lane);

  const EventRing& ring_;
  std::vector<std::uint64_t> positions_;
  std::uint32_t next_lane_ = 0;
  std::uint64_t overruns_ = 0;
};

}  // namespace uroce::daemon

#pragma once

#include <cstdint>
#include <string_view>

#include <uroce/base/time.hpp>
#include <uroce/transport/qp_attributes.hpp>

namespace uroce::traffic {

enum class BenchOperation : std::uint8_t { write, read, send, atomic };
std::string_view name_of(BenchOperation operation);

/// What a benchmark does. The client sends it to the server.
struct BenchPlan {
  static constexpr std::uint32_t max_qps = 16384;
  /// Their numbers travel in one message.
  static constexpr std::uint32_t max_unreliable_qps = 4096;
  static constexpr std::uint32_t max_depth = 8192;
  static constexpr std::uint32_t max_total_depth = 1 << 20;
  static constexpr Duration max_duration = std::chrono::days(365);

  BenchOperation operation = BenchOperation::write;
  QpType transport = QpType::rc;
  std::uint32_t size = 65536;
  std::uint32_t qps = 1;
  /// Messages outstanding on each QP. With 0 it is 128, or fewer where that would be more than 64 MiB in all.
  std::uint32_t depth = 0;
  /// Messages on each QP, and how long to run. 0 is no limit.
  std::uint64_t count = 0;
  Duration duration{};
  /// Bits of payload per second, in each direction. 0 is no limit.
  double rate = 0;
  bool bidirectional = false;
  bool latency = false;
  bool verify = false;
  bool immediate = false;
  bool srq = false;
  /// Instead of fetch-and-add.
  bool compare_swap = false;
  std::uint64_t seed = 0;

  /// Throws std::invalid_argument, in the words of the command line.
  void validate() const;
  bool is_reliable() const { return transport == QpType::rc; }
  bool pushes_data() const { return operation == BenchOperation::write || operation == BenchOperation::send; }
  /// READs and atomics are round trips by themselves.
  bool is_ping_pong() const { return latency && pushes_data(); }
};

/// How a valid plan uses queues and memory. Both ends work it out alike. An end's memory holds the slots that the
/// peer's messages reach, then the slots of its own messages.
struct BenchLayout {
  explicit BenchLayout(const BenchPlan& plan);

  /// The QP's slot for a message or receive, counted from the first of its kind.
  static std::size_t slot(std::uint32_t slots_per_qp, std::uint32_t qp, std::uint64_t number) {
    return slots_per_qp == 0 ? 0 : std::size_t{qp} * slots_per_qp + number % slots_per_qp;
  }

  std::uint32_t depth = 0;
  /// Messages posted together, the last of them signaled.
  std::uint32_t batch = 0;
  bool immediate = false;
  /// Each WRITE is followed by an empty SEND, which tells the target to check it.
  bool doorbell = false;
  /// An unreliable sender waits after each `depth` messages, so that it overwrites nothing unchecked.
  bool rounds = false;
  std::uint32_t send_depth = 0;
  /// For each QP; with an SRQ, `shared_receives` in all.
  std::uint32_t receives = 0;
  std::uint32_t shared_receives = 0;
  std::uint32_t inline_bytes = 0;
  /// Where a received message starts in its slot.
  std::uint32_t header_bytes = 0;
  std::size_t slot_bytes = 0;
  /// For each QP. With 0, all messages share one slot, as in perftest.
  std::uint32_t target_slots = 0;
  std::uint32_t source_slots = 0;
  std::size_t target_bytes = 0;
  std::size_t source_bytes = 0;
  /// The ACK timeout's code: long enough for an end to fill its memory without being taken for dead.
  std::uint8_t timeout = 0;
};

}  // namespace uroce::traffic

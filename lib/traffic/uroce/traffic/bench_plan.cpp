#include "bench_plan.hpp"

#include <array>
#include <bit>
#include <stdexcept>

#include <uroce/api/connect_options.hpp>
#include <uroce/transport/completion.hpp>

namespace uroce::traffic {
namespace {

constexpr std::uint64_t default_bytes_outstanding = 64 << 20;

std::uint32_t depth_of(const BenchPlan& plan) {
  if (plan.latency) return 1;
  if (plan.depth != 0) return plan.depth;
  const std::uint64_t round_bytes = std::uint64_t{std::max(plan.size, 1U)} * plan.qps;
  const std::uint32_t most = std::clamp(BenchPlan::max_total_depth / plan.qps, 2U, 128U);
  // Checking needs a slot for each message, at both ends.
  return plan.verify ? std::clamp<std::uint64_t>(default_bytes_outstanding / 4 / round_bytes, 1, most)
                     : std::clamp<std::uint64_t>(default_bytes_outstanding / round_bytes, 2, most);
}

std::uint32_t receives_of(const BenchPlan& plan, std::uint32_t depth) {
  if (plan.is_ping_pong()) return plan.size <= 65536 ? 8 : 2;
  if (plan.verify) return plan.is_reliable() ? depth : 2 * depth;
  return std::max({2 * depth, 64U, 512 / plan.qps});
}

}  // namespace

std::string_view name_of(BenchOperation operation) {
  static constexpr std::array<std::string_view, 4> names{"write", "read", "send", "atomic"};
  return names.at(static_cast<std::size_t>(operation));
}

void BenchPlan::validate() const {
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument(otherwise);
  };
  require(operation <= BenchOperation::atomic, "the operation must be write, read, send or atomic");
  require(is_reliable() || transport == QpType::uc || transport == QpType::ud,
          "the transport (-c) must be rc, uc or ud");
  check_range("the message size (-s)", size, 0, wire::max_message_bytes);
  check_range("the number of QPs (-q)", qps, 1, is_reliable() ? max_qps : max_unreliable_qps);
  if (depth != 0) check_range("the depth (-t)", depth, 1, std::min(max_depth, max_total_depth / qps));
  require(duration >= Duration{} && duration <= max_duration, "the duration (-D) must be from 0 to a year");
  require(rate == 0 || (rate >= 1 && rate <= 1e15), "--rate must be from 1 bit to 1000 Tb a second");
  require(rate == 0 || size != 0, "--rate counts payload, and an empty message has none; give a size (-s) above 0");
  require(is_reliable() || pushes_data(), "READ and atomics need RC; leave out -c");
  require(transport != QpType::ud || operation == BenchOperation::send,
          "UD only sends; use `bench send`, or -c rc or uc");
  require(transport != QpType::ud || size <= wire::max_path_mtu,
          "a UD message is one packet; give a size (-s) up to the path MTU");
  require(operation != BenchOperation::atomic || size == 8, "an atomic is 8 bytes; leave out -s and -a");
  require(!immediate || pushes_data(), "--immediate goes with write or send");
  require(!srq || operation == BenchOperation::send, "--srq goes with send");
  require(!latency || (qps == 1 && depth <= 1 && !bidirectional && rate == 0),
          "--latency keeps one message in flight; leave out -q, -t, -b and --rate");
  require(!latency || size != 0 || operation != BenchOperation::write || immediate,
          "an empty WRITE cannot be seen to arrive; give a size (-s) above 0, or --immediate");
}

BenchLayout::BenchLayout(const BenchPlan& plan)
    : depth(depth_of(plan)),
      batch(std::clamp(std::min(depth / 4, (128U << 10) / std::max(plan.size, 1U)), 1U, 32U)),
      header_bytes(plan.transport == QpType::ud ? datagram_header_bytes : 0),
      slot_bytes(std::max<std::size_t>(64, (std::size_t{plan.size} + header_bytes + 63) / 64 * 64)) {
  const bool checks_stream = plan.verify && plan.pushes_data() && !plan.latency;
  const bool checks_writes = checks_stream && plan.operation == BenchOperation::write;
  rounds = checks_stream && !plan.is_reliable();
  // On UC a doorbell could arrive without its WRITE, and after a loss a few bytes cannot tell which SEND they are.
  immediate = plan.immediate || (rounds && (checks_writes || plan.size < 8));
  doorbell = checks_writes && !immediate;
  send_depth = plan.is_ping_pong() ? 64 : depth * (doorbell ? 2 : 1);
  inline_bytes = plan.is_ping_pong() && plan.size <= 64 ? plan.size : 0;
  if (plan.operation == BenchOperation::send || immediate || doorbell) receives = receives_of(plan, depth);
  if (plan.srq) shared_receives = std::min(receives * plan.qps, 16384U);

  // One more than can be outstanding: a WRITE's data is placed before it needs a receive, and a READ must not find in
  // its slot what the last one left there.
  if (plan.verify || plan.is_ping_pong()) target_slots = std::max(receives, depth) + 1;
  if (plan.operation == BenchOperation::atomic || (plan.latency && plan.operation == BenchOperation::write))
    target_slots = 1;
  if (plan.verify) source_slots = depth;
  target_bytes = slot_bytes * std::max<std::size_t>(1, std::size_t{target_slots} * plan.qps);
  source_bytes = slot_bytes * std::max<std::size_t>(1, std::size_t{source_slots} * plan.qps);
  timeout = ConnectOptions{}.timeout + std::bit_width((target_bytes + source_bytes) >> 28);
}

}  // namespace uroce::traffic

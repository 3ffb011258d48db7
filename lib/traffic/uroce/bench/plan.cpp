#include "plan.hpp"

#include <bit>
#include <numeric>
#include <stdexcept>

#include <uroce/flows/endpoint_factory.hpp>

namespace uroce::bench {
namespace {

using flows::Load;
using flows::Operation;

constexpr Duration max_bench_duration = std::chrono::days(365);

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

/// A server cannot count on a client to have read its options as `uroce bench` does.
void check_ranges(const Load& load, Time start) {
  const auto is_share = [](double share) { return share >= 0 && share <= 1; };
  require(std::ranges::all_of(load.shares, is_share) &&
              std::abs(std::accumulate(load.shares.begin(), load.shares.end(), -1.0)) < 1e-9,
          "the operation must be write, read, send or atomic, or a mix of them");
  require(std::ranges::count(std::array{QpType::rc, QpType::uc, QpType::ud, QpType::xrc_initiator, QpType::mrc},
                             load.transport) != 0,
          "the transport (-c) must be rc, uc, ud, xrc or mrc");
  using Point = flows::Sizes::Point;
  const std::vector<Point>& points = load.sizes.points();
  require(!points.empty() && points.front().share >= 0 && points.back().share == 1 &&
              std::ranges::is_sorted(points, {}, &Point::size) && std::ranges::is_sorted(points, {}, &Point::share),
          "the sizes and their shares must rise, to a share of 1");
  check_range("the message size (-s)", load.sizes.largest(), 0, wire::max_message_bytes);
  check_range("the number of QPs (-q)", load.qps, 1,
              load.transport == QpType::rc ? BenchPlan::max_qps : BenchPlan::max_unreliable_qps);
  check_range("the depth (-t)", load.depth, 1, std::min(Load::max_depth, BenchPlan::max_total_depth / load.qps));
  check_range("the count (-n)", load.count, 0, BenchPlan::max_count);
  check_range("--burst", load.burst, 1, Load::max_burst);
  require(start >= Time{} && start <= max_bench_duration &&
              (load.end == never || (load.end >= start && load.end - start <= max_bench_duration)),
          "the duration (-D) must be from 0 to a year");
  require(load.rate == 0 || (load.rate >= 1 && load.rate <= 1e15), "--rate must be from 1 bit to 1000 Tb a second");
}

}  // namespace

std::uint32_t usual_depth(const Load& load) {
  // Checking needs a slot for each message, at both ends.
  const std::uint64_t bytes = load.verify ? 16 << 20 : 64 << 20;
  return std::clamp<std::uint64_t>(bytes / load.qps / std::max(load.sizes.largest(), 1U), load.verify ? 1 : 2,
                                   std::clamp(BenchPlan::max_total_depth / load.qps, 2U, 128U));
}

void BenchPlan::validate() const {
  const Load& load = flow.load;
  check_ranges(load, flow.start);
  const std::uint32_t size = load.sizes.largest();
  require(load.rate == 0 || size != 0,
          "--rate counts payload, and an empty message has none; give a size (-s) above 0");
  require(load.is_reliable() || !load.fetches(), "READ and atomics need RC or XRC; leave out -c");
  require(load.transport != QpType::mrc || load.uses_only(Operation::write),
          "MRC has only WRITEs; use `bench write`, or -c rc");
  require(load.transport != QpType::ud || load.uses_only(Operation::send),
          "UD only sends; use `bench send`, or -c rc or uc");
  require(load.transport != QpType::ud || size <= wire::max_path_mtu,
          "a UD message is one packet; give a size (-s) up to the path MTU");
  require(load.is_reliable() || std::ranges::max(load.shares) == 1,
          "a mix of operations needs RC or XRC; leave out -c");
  require(!load.uses_only(Operation::atomic) || (load.sizes.is_fixed() && size == 8),
          "an atomic is 8 bytes; leave out -s and -a");
  require(!load.immediate || load.pushes(), "--immediate goes with write or send");
  require(!load.srq || load.uses_only(Operation::send), "--srq goes with send");
  require(!latency || (load.qps == 1 && load.depth == 1 && !load.both_ways && load.rate == 0),
          "--latency keeps one message in flight; leave out -q, -t, -b and --rate");
  require(!latency || load.all_alike(), "--latency times like messages; give one size and one operation, or use -t 1");
  require(!latency || size != 0 || !load.uses(Operation::write) || load.immediate,
          "an empty WRITE cannot be seen to arrive; give a size (-s) above 0, or --immediate");
  require(flow.connection.recovery == Recovery::go_back_n || load.transport == QpType::rc,
          "only RC has selective recovery; leave out --recovery or -c");
  require(!is_storage() || load.qps <= Load::max_qps, "a controller has at most 4,096 queues here; lower -q");
  require(!flow.connection.fixed || !(load.verify || load.both_ways || load.srq || is_ping_pong()),
          "a fixed QP only answers, so leave out --verify, -b, --srq and --latency; -t 1 times round trips, and `uroce "
          "put` and `uroce get` check data");
}

flows::Plan BenchPlan::flow_plan(const IpAddress& peer) const {
  flows::Plan plan = flows::single_flow_plan(flow, peer, peer, 0, seed);
  plan.groups.front().name = "bench";
  Load& load = plan.groups.front().load;
  load.count *= load.qps;
  load.even_qps = true;
  if (is_storage()) return plan;
  load.ping_pong = is_ping_pong();
  // On UC an empty SEND could arrive without its WRITE, and after a loss a few bytes cannot tell which SEND they are.
  load.immediate = load.immediate || (load.has_rounds() && load.sizes.points().front().size < 8);
  // MRC has no SEND, and places packets in any order, so only an immediate says that a WRITE is whole.
  load.immediate = load.immediate || (load.transport == QpType::mrc && (load.verify || latency));
  load.plain_writes =
      load.verify && load.is_reliable() && !load.immediate && load.all_alike() && load.uses(Operation::write);
  load.batch = std::clamp(std::min(load.depth / 4, (128U << 10) / std::max(load.sizes.largest(), 1U)), 1U, 32U);
  load.receives =
      load.verify ? load.depth * (load.is_reliable() ? 1 : 2) : std::max({2 * load.depth, 64U, 512 / load.qps});
  return plan;
}

std::uint64_t BenchPlan::memory_needed(Role role) const {
  return flows::demands_of(flow_plan())[static_cast<std::size_t>(role)].memory();
}

std::uint8_t BenchPlan::usual_timeout() const {
  return ConnectOptions{}.timeout + std::bit_width((memory_needed(Role::client) + memory_needed(Role::server)) >> 28);
}

Duration BenchPlan::setup_timeout() const {
  return std::chrono::seconds(20) + 16 * wire::timeout_of(usual_timeout()) + std::chrono::milliseconds(50) * load().qps;
}

}  // namespace uroce::bench

#pragma once

#include <uroce/bench/result.hpp>

// A benchmark on several lcores or paths is one client on each, with a share of the QPs.
namespace uroce::bench {

/// The plan with at least one QP for each share.
BenchPlan whole_plan(BenchPlan plan, std::size_t shares);
/// The shares divide the QPs and the rate of the whole plan.
std::vector<BenchPlan> divide_plan(const BenchPlan& plan, std::size_t shares);
/// The run of the whole plan, from the first start to the last end. There must be at least one share.
BenchResult add_up(const BenchPlan& whole, std::span<const BenchResult> shares);

/// Whether the messages that a share completed count, if its path then fails. They do not where only the server can
/// tell what arrived, or that it was right.
bool counts_without_server(const BenchPlan& plan);
/// What is left of a share when `completed` of its messages count, and `passed` has gone by since the run's start.
std::optional<BenchPlan> rest_of(BenchPlan share, std::uint64_t completed, Duration passed);

}  // namespace uroce::bench

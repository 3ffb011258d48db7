#pragma once

#include <uroce/bench/result.hpp>

// A benchmark on several lcores is one client on each, with a share of the QPs.
namespace uroce::bench {

/// A plan for each lcore. They divide the QPs and the rate, and each has at least one QP.
std::vector<BenchPlan> divide_plan(const BenchPlan& plan, std::size_t lcores);
/// The whole run, which lasts from the first start to the last end. There must be at least one share.
BenchResult add_up(std::span<const BenchResult> shares);

}  // namespace uroce::bench

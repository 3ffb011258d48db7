#pragma once

#include <uroce/traffic/fixed_bench.hpp>

#include "command.hpp"

namespace uroce::cli {

/// `bench` against fixed QPs. Returns the exit status.
int bench_fixed(const Arguments& arguments, const traffic::BenchPlan& plan, const traffic::BenchTarget& target,
                const traffic::FixedTarget& fixed);

}  // namespace uroce::cli

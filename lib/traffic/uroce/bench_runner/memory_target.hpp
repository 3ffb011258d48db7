#pragma once

#include <uroce/bench/plan.hpp>
#include <uroce/host/host.hpp>

namespace uroce::bench {

/// Serves one NVMe namespace in memory, large enough for the plan, on all lcores. It ends at a stop signal.
void serve_memory_target(Host& host, const BenchPlan& plan);

}  // namespace uroce::bench

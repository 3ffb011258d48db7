#pragma once

#include <uroce/results/run_result.hpp>
#include <uroce/scenario/scenario.hpp>

namespace uroce::runners {

/// A run for any runner, which probes each pair of hosts that `run` has flows between, in each class that they use.
scenario::Run preflight_of(const scenario::Run& run);
/// Both directions of each of its pairs.
std::vector<results::ProbedPath> paths_found(const flows::Plan& preflight, const results::RunResult& result);

}  // namespace uroce::runners

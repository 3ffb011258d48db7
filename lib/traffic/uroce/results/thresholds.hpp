#pragma once

#include <uroce/results/report.hpp>

namespace uroce::results {

/// An entry of the report's `thresholds`. It fails if its figure is null, or a run that it needs is missing.
Json judge(const scenario::Threshold& threshold, const scenario::Scenario& scenario, const std::vector<Json>& runs);

}  // namespace uroce::results

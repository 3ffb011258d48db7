#pragma once

#include <uroce/scenario/variants.hpp>

namespace uroce::scenario {

/// Applies each `[[threshold]]` to the scenario's runs, which are the variants' points.
void read_thresholds(const settings::TableReader& top, const Variants& variants, Scenario& scenario);

}  // namespace uroce::scenario

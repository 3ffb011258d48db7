#pragma once

#include <uroce/flows/plan.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// Adds each `[[fault]]` to a plan that has its flows.
void read_faults(const settings::TableReader& top, flows::Plan& plan);

}  // namespace uroce::scenario

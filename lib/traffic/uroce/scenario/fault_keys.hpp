#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// Adds each `[[fault]]` to a run whose plan has its flows.
void read_faults(const settings::TableReader& top, Run& run);

}  // namespace uroce::scenario

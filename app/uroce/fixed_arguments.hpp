#pragma once

#include <uroce/flows/plan.hpp>

#include "command.hpp"

// Playing a peer that has no connection manager.
namespace uroce::cli {

std::vector<Option> fixed_options();
/// Returns false unless one of those options is given. `names_memory` is false for SENDs.
bool read_fixed_qp(const Arguments& arguments, bool names_memory, flows::Group& flow);

}  // namespace uroce::cli

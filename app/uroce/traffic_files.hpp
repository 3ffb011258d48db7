#pragma once

#include <uroce/scenario/scenario.hpp>

#include "command.hpp"

namespace uroce::cli {

/// Checks the files of all runs before the first one starts. `own` is the real host that this process is, if it is one.
/// Throws std::invalid_argument if an output cannot be written, or is also an input or another output.
void check_files(const scenario::Scenario& scenario, const Arguments& arguments, std::optional<std::uint32_t> own);

}  // namespace uroce::cli

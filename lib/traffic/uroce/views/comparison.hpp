#pragma once

#include <uroce/views/saved_report.hpp>
#include <uroce/views/views.hpp>

namespace uroce::views {

/// What `uroce compare --json` prints. Throws std::invalid_argument if the two are of different commands.
Json compare(const SavedReport& baseline, const SavedReport& latest, const Tolerances& tolerances);
/// That, for a terminal.
std::vector<std::string> comparison_lines(const Json& comparison);

}  // namespace uroce::views

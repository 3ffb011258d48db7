#pragma once

#include <uroce/traffic/workspace.hpp>

#include "command.hpp"
#include "station.hpp"

namespace uroce::cli {

/// The device that --verbs names. Throws std::invalid_argument if there is none, or for an option that it cannot obey.
std::unique_ptr<Station> open_verbs_station(const Arguments& arguments, traffic::Role role);

}  // namespace uroce::cli

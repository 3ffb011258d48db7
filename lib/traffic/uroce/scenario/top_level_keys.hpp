#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/scenario/size_file.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// Of a file's top level.
settings::TableReader::Keys scenario_keys();
/// From a file whose overrides have been applied. It may have up to `room` flows.
Run read_run(const settings::TableReader& top, bool simulated, std::size_t room, SizeFiles& size_files);

}  // namespace uroce::scenario

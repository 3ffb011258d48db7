#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/scenario/size_file.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// Adds each `[[flow]]`, `[[storage]]` and `[[collective]]` to the run's plan, which has its hosts and times. With
/// `must_end`, each needs an end of its own.
void read_groups(const settings::TableReader& top, Run& run, bool must_end, std::size_t room, SizeFiles& size_files);

}  // namespace uroce::scenario

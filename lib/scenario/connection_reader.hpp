#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// `others`, and the keys that say how a group's QPs connect.
settings::TableReader::Keys connection_keys(settings::TableReader::Keys others);
/// Congestion settings start from those of `source`, one of the group's hosts. It may add to the run's warnings.
void read_connection(const settings::TableReader& table, std::uint32_t source, flows::Group& group, Run& run);

}  // namespace uroce::scenario

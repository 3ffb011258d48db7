#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// `others`, and the keys that say how a group's QPs connect.
settings::TableReader::Keys connection_keys(settings::TableReader::Keys others);
/// Congestion settings start from those of `source`, one of the group's hosts. It may add to the run's warnings.
void read_connection(const settings::TableReader& table, std::uint32_t source, flows::Group& group, Run& run);
/// Tells the ports of the group's hosts which of its keys a verbs device could not apply.
void note_port_needs(const settings::TableReader& table, const flows::Group& group, std::span<const flows::Flow> flows,
                     Run& run);

}  // namespace uroce::scenario

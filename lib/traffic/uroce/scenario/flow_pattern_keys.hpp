#pragma once

#include <uroce/flows/plan.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

using Hosts = std::vector<std::uint32_t>;

/// The hosts that a key lists, each once: by name, as "A..B", or as "all", "first" or "last".
std::optional<Hosts> read_hosts(const settings::TableReader& table, std::string_view key, const flows::Plan& plan);
/// The same, and all hosts if the key is not there. There must be two or more.
Hosts read_members(const settings::TableReader& table, const flows::Plan& plan);

/// Who sends to whom, from `pattern`, `from`, `to`, `hosts` and `copies`, for the group that is next in the plan.
std::vector<flows::Flow> read_pattern(const settings::TableReader& table, const flows::Plan& plan, std::size_t room);
void check_room(const settings::TableReader& table, std::size_t flows, std::size_t room);

}  // namespace uroce::scenario

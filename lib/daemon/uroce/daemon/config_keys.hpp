#pragma once

#include <uroce/daemon/config.hpp>
#include <uroce/settings/table_reader.hpp>

// What the files that read the configuration share.
namespace uroce::daemon {

inline constexpr std::uint64_t largest_size = std::uint64_t{1} << 46;

/// Relative to the configuration's folder, because a service's working folder is arbitrary.
std::filesystem::path path_in(const settings::TableReader& table, std::string_view key, const Config& config);
/// Each `[[subsystem]]`, with its `[[subsystem.namespace]]` tables.
void read_subsystems(const settings::TableReader& root, Config& config);

}  // namespace uroce::daemon

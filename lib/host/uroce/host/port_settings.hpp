#pragma once

#include <uroce/host/host.hpp>

namespace uroce {
namespace settings {
class TableReader;
}

/// A port's settings, from a file's table or a command line's options (`settings::OptionTable`). The caller allows some
/// of `port_setting_keys`. Each value is checked alone, and what is not given stays empty: the caller adds its
/// defaults, and `HostOptions::validate` then checks the whole. Throws std::invalid_argument.
HostOptions read_port(const settings::TableReader& table);

inline constexpr auto port_setting_keys =
    std::to_array<std::string_view>({"link", "address", "gateway", "allow", "vlan", "priority", "lcores", "busy_poll",
                                     "eal", "capture", "impair", "congestion", "pfc", "ets", "line_rate", "window"});

/// A key's text, from an option that may have been repeated. The values of a list add up, and otherwise the last
/// counts.
std::string port_setting_text(std::string_view key, const std::vector<std::string>& values);

}  // namespace uroce

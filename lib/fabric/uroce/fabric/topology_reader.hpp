#pragma once

#include <span>

#include <uroce/fabric/topology.hpp>

namespace uroce::settings {
class TableReader;
}

// Errors are std::invalid_argument, and start with "FILE:LINE: ".
namespace uroce::fabric {

/// Reads `[fabric]`, which `parent`'s own list of keys must allow. Each of `ports` stands for one host, in order, and
/// its `cable_keys` apply to that host's link.
Topology read_topology(const settings::TableReader& parent, std::span<const settings::TableReader> ports = {});
/// From TOML text that has nothing but `[fabric]`.
Topology parse_topology(std::string_view text);

/// `others`, and the keys that describe a link.
std::vector<std::string_view> cable_keys(std::vector<std::string_view> others);

}  // namespace uroce::fabric

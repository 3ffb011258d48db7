#pragma once

#include <uroce/fabric/topology.hpp>

namespace uroce::fabric {

/// Reads a topology file of HPCC's simulator. The node with ID 7 is h7 or s7. Throws std::invalid_argument, which
/// starts with "FILE:LINE: ".
Topology parse_hpcc_topology(std::string_view text, const std::string& file);

}  // namespace uroce::fabric

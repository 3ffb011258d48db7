#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// From `[fabric]`, `[endpoint]` and each `[[host]]`: the run's topology, engines and VLAN, and its plan's hosts. With
/// no `[fabric]`, the hosts are those of `[[host]]`, or else two, on one switch.
void read_hosts_and_fabric(const settings::TableReader& top, bool simulated, Run& run);

}  // namespace uroce::scenario

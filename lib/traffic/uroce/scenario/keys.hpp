#pragma once

#include <uroce/scenario/size_file.hpp>
#include <uroce/scenario/variant_and_sweep_keys.hpp>

// Where each key of a scenario is read. What a flow sends is in flow_load_keys.hpp, which `bench` uses too, and
// `[fabric]` is in fabric/topology_reader.hpp. Errors are std::invalid_argument, with the file and line.
namespace uroce::scenario {

// top_level_keys.cpp: the top level, `[[stall]]` and `[[pause]]`.
/// Of a file's top level.
settings::TableReader::Keys scenario_keys();
/// From a file whose overrides have been applied.
Run read_run(const settings::TableReader& top, bool simulated, SizeFiles& size_files);

// host_and_endpoint_keys.cpp: `[[host]]` and `[endpoint]`.
/// From `[fabric]`, `[endpoint]` and each `[[host]]`: the run's topology, engines and VLAN, and its plan's hosts. With
/// no `[fabric]`, the hosts are those of `[[host]]`, or else two, on one switch.
void read_hosts_and_fabric(const settings::TableReader& top, bool simulated, Run& run);

// host_device_keys.cpp: the device of a real `[[host]]`.
/// `others`, and the keys of `[[host]]` that say which device a real host uses.
settings::TableReader::Keys port_keys(settings::TableReader::Keys others);
void read_device(const settings::TableReader& table, HostDevice& device);
/// Notes the first of `keys` that the table has as one that only a uroce port can apply.
void note_native_only_keys(const settings::TableReader& table, const settings::TableReader::Keys& keys,
                           HostDevice& device);

// group_keys.cpp: `[[flow]]`, `[[storage]]` and `[[collective]]`.
/// Adds each `[[flow]]`, `[[storage]]` and `[[collective]]` to the run's plan, which has its hosts and times. With
/// `must_end`, each needs an end of its own.
void read_groups(const settings::TableReader& top, Run& run, bool must_end, SizeFiles& size_files);

// collective_keys.cpp: what only a `[[collective]]` has.

settings::TableReader::Keys collective_keys(settings::TableReader::Keys others);
/// Fills in the group that is next in the plan, and returns its flows.
std::vector<flows::Flow> read_collective(const settings::TableReader& table, const flows::Plan& plan,
                                         flows::Group& group);

// flow_pattern_keys.cpp: which hosts a table names.
using Hosts = std::vector<std::uint32_t>;

/// The hosts that a key lists, each once: by name, as "A..B", or as "all", "first" or "last".
std::optional<Hosts> read_hosts(const settings::TableReader& table, std::string_view key, const flows::Plan& plan);
/// The same, and all hosts if the key is not there. There must be two or more.
Hosts read_members(const settings::TableReader& table, const flows::Plan& plan);

/// Who sends to whom, from `pattern`, `from`, `to`, `hosts` and `copies`, for the group that is next in the plan.
std::vector<flows::Flow> read_pattern(const settings::TableReader& table, const flows::Plan& plan);
bool has_random_pattern(const settings::TableReader& table);
/// For so many more flows.
void check_room(const settings::TableReader& table, std::size_t flows, const flows::Plan& plan);

// listed_flow_keys.cpp: `load`, `file` and `pattern = "random"`, whose messages are each a flow of their own.

bool lists_messages(const settings::TableReader& table);
/// Adds the messages to the run's plan, and returns a flow for each pair of hosts that has some. The group has its
/// load.
std::vector<flows::Flow> read_listed_flows(const settings::TableReader& table, flows::Group& group, Run& run);

// ideal_times.cpp

/// Works out `Flow::ideal` from the topology.
void add_ideal_times(Run& run);

// flow_connection_keys.cpp: a flow's `dscp`, `mtu`, `recovery` and the like.
/// `others`, and the keys that say how a group's QPs connect.
settings::TableReader::Keys connection_keys(settings::TableReader::Keys others);
/// Congestion settings start from those of `source`, one of the group's hosts. It may add to the run's warnings.
void read_connection(const settings::TableReader& table, std::uint32_t source, flows::Group& group, Run& run);
/// Tells the ports of the group's hosts which of its keys a verbs device could not apply.
void note_port_needs(const settings::TableReader& table, const flows::Group& group, std::span<const flows::Flow> flows,
                     Run& run);

// fault_keys.cpp: `[[fault]]`.
/// Adds each `[[fault]]` to a run whose plan has its flows.
void read_faults(const settings::TableReader& top, Run& run);

// threshold_keys.cpp: `[[threshold]]`.
/// Applies each `[[threshold]]` to the scenario's runs, which are the variants' points.
void read_thresholds(const settings::TableReader& top, const Variants& variants, Scenario& scenario);

}  // namespace uroce::scenario

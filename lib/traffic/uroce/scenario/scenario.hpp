#pragma once

#include <filesystem>
#include <map>

#include <uroce/engine/settings.hpp>
#include <uroce/fabric/topology.hpp>
#include <uroce/flows/plan.hpp>

namespace uroce::scenario {

inline constexpr std::size_t max_runs = 256;
// Of each run. The second counts the messages of tables that list theirs.
inline constexpr std::size_t max_flows = 1'000'000;
inline constexpr std::size_t max_listed_messages = 10'000'000;

struct PortSetting {
  std::vector<std::string> values{};
  /// What an error in it starts with.
  std::string origin{};
};
/// Only a host's own machine can judge these, so they stay text.
using PortSettings = std::map<std::string, PortSetting>;

/// The device of a real host.
struct HostDevice {
  static constexpr std::size_t max_ports = 4;
  static constexpr std::array<std::string_view, 9> keys{"link", "address", "gateway", "allow", "lcores",
                                                        "eal",  "capture", "impair",  "verbs"};

  /// At least one.
  std::vector<PortSettings> ports{1};
  /// `FILE:LINE: "KEY"` of the first setting for this host that a verbs device cannot apply.
  std::string needs_native_port{};
};

/// One variant of a scenario, at one point of its sweeps.
struct Run {
  /// "selective, fabric.loss=1%". Empty if the file has neither variants nor sweeps.
  std::string name{};
  /// The name as part of a file's name, which no other run has. Empty if this is the only run.
  std::string label{};
  /// The file as it applies to this run, as JSON text.
  std::string settings{};
  /// Whoever runs the hosts fills in their addresses.
  flows::Plan plan{};
  /// What a simulation runs on. Its hosts are the plan's.
  fabric::Topology topology{};
  /// By host.
  std::vector<EngineSettings> engines{};
  Vlan vlan{};
  std::vector<HostDevice> devices{};
  /// Whether the file says what the topology is.
  bool has_fabric = false;
  /// Whether the topology describes the network that the run uses.
  bool knows_fabric = false;
  bool wants_preflight = false;
  /// Lists of messages that its tables name.
  std::vector<std::string> message_files{};
  /// "FILE:LINE" of the first outside target, if it has any.
  std::string needs_real_hosts{};
  /// Each starts with "FILE:LINE: ".
  std::vector<std::string> warnings{};
};

/// A `[[threshold]]`, as it applies to one run.
struct Threshold {
  /// "FILE:LINE" of its metric.
  std::string origin{};
  /// A key of the report, with dots where it nests.
  std::string metric{};
  /// Whose figure: that of the table with this name, or else of the whole run.
  std::optional<std::string> flow{};
  /// It holds for each flow, and not for their total.
  bool each = false;
  std::optional<double> min{};
  std::optional<double> max{};
  std::size_t run = 0;
  /// The bounds are on the figure divided by this run's.
  std::optional<std::size_t> relative_to{};
};

struct Scenario {
  std::string file{};
  std::string description{};
  /// At least one.
  std::vector<Run> runs{};
  std::vector<Threshold> thresholds{};
  /// The origins of thresholds that need a run which the command line has left out.
  std::vector<std::string> unchecked{};
};

/// What the command line changes.
struct ReadOptions {
  /// Each "KEY=VALUE".
  std::vector<std::string> settings{};
  /// Each "KEY=A,B,C".
  std::vector<std::string> sweeps{};
  /// Only these. With none, all.
  std::vector<std::string> variants{};
  /// The hosts' windows, PFC and ETS then start from what suits the fabric, and not from an engine's defaults.
  bool simulated = true;
};

/// Reads and checks every run. Throws std::invalid_argument, which names the file, the line and the key.
Scenario read_scenario(const std::filesystem::path& file, const ReadOptions& options = {});
/// The same for text, which is taken to be from `file`.
Scenario parse_scenario(const std::string& text, const std::filesystem::path& file, const ReadOptions& options = {});

}  // namespace uroce::scenario

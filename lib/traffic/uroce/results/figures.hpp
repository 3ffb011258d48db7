#pragma once

#include <nlohmann/json.hpp>

#include <span>

#include <uroce/results/report.hpp>

// The figures that a flow, a group of flows and a whole run have in common.
namespace uroce::results {

/// Both ends of one flow. An end is null if its host's result is missing.
struct FlowEnds {
  const flows::Flow* flow = nullptr;
  const flows::FlowTally* source = nullptr;
  const flows::FlowTally* destination = nullptr;
  /// The bytes of payload that crossed the network, both ways: in each interval, and in all after the warm-up.
  std::vector<double> payload{};
  double measured_payload = 0;
};

/// A run's results, put in the order of its plan and on one time axis.
struct MergedResults {
  MergedResults(const flows::Plan& of, const RunResult& from);

  /// The sum over these hosts, if each has the count.
  std::optional<std::uint64_t> host_count(std::span<const std::uint32_t> hosts, std::string_view name) const;
  /// Those of a collective that have been heard from, with their hosts.
  std::vector<std::pair<std::uint32_t, const flows::RankTally*>> ranks_of(std::uint32_t group) const;
  std::span<const FlowEnds> flows_of(std::uint32_t group) const;
  /// A value for each interval of the run.
  std::vector<std::uint64_t> bins_of(flows::Series series) const;
  /// The same for several series together.
  void merge_into(std::vector<std::uint64_t>& bins, const flows::Series& series) const;
  Json gbps_over_time(const std::vector<double>& bytes) const;
  /// The last interval ends with the run.
  Duration length_of(std::size_t bin) const { return std::min<Duration>(interval, elapsed - interval * bin); }

  const flows::Plan& plan;
  const RunResult& result;
  std::vector<FlowEnds> flows;
  std::vector<std::uint32_t> all_hosts;
  /// Bits per second, by host; infinite where it is not known.
  std::vector<double> link_rates;
  Duration elapsed{};
  Duration interval{};
  std::size_t bin_count = 0;
};

/// To six significant digits, which is more than any was measured to.
double rounded(double value);
inline double microseconds(Duration duration) { return static_cast<double>(duration.count()) / 1e3; }

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// With `in_detail`, also what only several flows have, and the latency's distribution.
Json figures_of(std::span<const FlowEnds> flows, const MergedResults& run, bool in_detail);
/// Puts the devices' own counts in the place of the flows', since a NIC tells only those.
void use_device_counts(Json& figures, std::span<const std::uint32_t> hosts, const MergedResults& run);

}  // namespace uroce::results

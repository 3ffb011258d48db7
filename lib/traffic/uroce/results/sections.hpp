#pragma once

#include <uroce/results/figures.hpp>

// The parts of a run's summary.
namespace uroce::results {

Json flows_section(const MergedResults& run);
Json groups_section(const MergedResults& run);
Json faults_section(const MergedResults& run);
Json hosts_section(const MergedResults& run);
/// Adds `links`, the totals of the whole network and its series; from the hosts, if it was not simulated.
void add_network(Json& summary, const MergedResults& run);
/// Adds `victims` and `collisions`, which need a fabric that uroce runs.
void add_diagnosis(Json& summary, const MergedResults& run);
/// The rank that the others of a collective waited for, or null.
Json straggler_of(std::uint32_t group, const MergedResults& run);
/// Adds `slowdown` and `slowdown_by_size`, of one group or else of all.
void add_slowdown(Json& figures, std::optional<std::uint32_t> group, const MergedResults& run);
/// A row of CSV for each message that was logged. `message_columns` are their names.
std::string message_rows(const std::string& run_name, const MergedResults& run);
/// Adds `preflight` and `preflight_passed`.
void add_preflight(Json& summary, const MergedResults& run);
/// What a reader of the summary might miss.
Json remarks_on(const Json& summary, const scenario::Run& run, const MergedResults& merged);

}  // namespace uroce::results

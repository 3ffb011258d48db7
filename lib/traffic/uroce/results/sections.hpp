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
/// Adds `preflight` and `preflight_passed`.
void add_preflight(Json& summary, const MergedResults& run);
/// What a reader of the summary might miss.
Json remarks_on(const Json& summary, const scenario::Run& run);

}  // namespace uroce::results

#pragma once

#include <uroce/bench/plan.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::bench {

/// The keys of a scenario's flow, but for those that say where it runs, and the keys of what only `bench` does.
settings::TableReader::Keys plan_keys();
/// From "give_up_after": how long a silent peer is waited for, in connecting and over all of a packet's retries.
void read_timeout(const settings::TableReader& table, flows::Group& flow);
/// With the key "all", a plan for each size. `connection` has what the table cannot say. Throws std::invalid_argument.
std::vector<BenchPlan> read_plans(const settings::TableReader& table, const flows::Group& connection);

}  // namespace uroce::bench

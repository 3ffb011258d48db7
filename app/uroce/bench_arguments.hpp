#pragma once

#include <uroce/bench/plan.hpp>
#include <uroce/settings/table_reader.hpp>

#include "command.hpp"

namespace uroce::cli {

std::vector<Option> workload_options();
/// Those of `bench nvme`.
std::vector<Option> storage_options();
/// --timeout and --retries.
std::vector<Option> timeout_options();
/// One plan, or with -a one for each size. Throws std::invalid_argument.
std::vector<bench::BenchPlan> plans_in(const Arguments& arguments, std::string_view operation);
/// The options that stand for these keys of a scenario's flow.
settings::OptionTable table_of(const Arguments& arguments, const settings::TableReader::Keys& keys);
QpType transport_in(const Arguments& arguments);

}  // namespace uroce::cli

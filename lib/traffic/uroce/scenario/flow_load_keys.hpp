#pragma once

#include <uroce/flows/plan.hpp>
#include <uroce/scenario/size_file.hpp>
#include <uroce/settings/table_reader.hpp>

// What a flow sends, from a scenario's table or from the options of `bench`. Errors are std::invalid_argument.
namespace uroce::scenario {

struct LoadLimits {
  std::uint32_t size = flows::Load::max_size;
  std::uint32_t qps = flows::Load::max_qps;
};

/// `others`, and the keys that `read_load` reads.
settings::TableReader::Keys load_keys(settings::TableReader::Keys others);
flows::Load read_load(const settings::TableReader& table, flows::Group::Kind kind, SizeFiles& size_files,
                      LoadLimits limits = {});
std::optional<std::uint16_t> read_source_port(const settings::TableReader& table, const flows::Load& load);
/// From `nqn`, `host_nqn` and `namespace`.
flows::OutsideTarget read_outside_target(const settings::TableReader& table);

}  // namespace uroce::scenario

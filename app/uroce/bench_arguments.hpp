#pragma once

#include <uroce/traffic/bench_client.hpp>

#include "command.hpp"

namespace uroce::cli {

std::vector<Option> workload_options();
/// One plan, or with -a one for each size. Throws std::invalid_argument.
std::vector<traffic::BenchPlan> plans_in(const Arguments& arguments, traffic::BenchOperation operation);
/// 0 if it is not given.
std::uint32_t path_mtu_in(const Arguments& arguments);
RoceVersion roce_version_in(const Arguments& arguments);
Recovery recovery_in(const Arguments& arguments);
QpType transport_in(const Arguments& arguments);
/// With no PEER, the address of the command's own peer.
traffic::BenchTarget target_in(const Arguments& arguments);

/// Plain seconds as in perftest, or with a unit.
Duration parse_seconds(std::string_view text);

}  // namespace uroce::cli

#pragma once

#include <uroce/host/host.hpp>
#include <uroce/traffic/fixed_target.hpp>

#include "command.hpp"

// Playing a peer that has no connection manager.
namespace uroce::cli {

std::vector<Option> fixed_options();
/// Nothing unless one of those options is given. `names_memory` is false for SENDs.
std::optional<traffic::FixedTarget> fixed_target_in(const Arguments& arguments, QpType transport, bool names_memory);

/// Steps a client on a host with one lcore, once the link is up. A failure gains what the dropped answers tell of it.
void run_client(Host& host, const std::function<Time(Time)>& step, const std::function<bool()>& done);

}  // namespace uroce::cli

#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/testbed/line.hpp>

#include "command.hpp"

// One host of a scenario, on a real device.
namespace uroce::cli {

/// Those of `[[host]]`, for the host that this process is.
std::vector<Option> own_host_options();

/// Throws std::invalid_argument, with the file, line and key, for a setting that a host cannot apply. `own` is the one
/// that `arguments` are for, and whose machine this is.
void check_hosts(const scenario::Scenario& scenario, std::uint32_t own, const Arguments& arguments);
/// Throws std::invalid_argument if this machine cannot spare so many bytes.
void check_memory(const scenario::Scenario& scenario, std::uint64_t needed);
/// As `testbed::Session::be_host`.
void be_host(const scenario::Run& run, std::uint32_t host, testbed::Line& leader, const std::string& local_link,
             const Arguments& arguments);

}  // namespace uroce::cli

#pragma once

#include <uroce/traffic_jobs/scenario_job.hpp>

// One host of a scenario, on a real device.
namespace uroce::jobs {

/// The host's device as the file describes it, with the command line's settings on top.
scenario::HostDevice own_device_of(const scenario::Run& run, std::uint32_t host, const ScenarioRequest& request);
/// Throws std::invalid_argument, with the file, line and key, for a setting that the host cannot apply. `is_own` says
/// that the host is on this machine.
void check_device(const scenario::HostDevice& device, const std::string& name, bool is_own);
/// Opens the host's device, and does the host's part of the run as the leader directs.
void run_host(const scenario::Run& run, std::uint32_t host, const scenario::HostDevice& settings,
              testbed::ControlConnection& leader, const ScenarioRequest& request);

}  // namespace uroce::jobs

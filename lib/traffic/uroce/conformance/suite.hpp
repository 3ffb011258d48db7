#pragma once

#include <uroce/conformance/device_settings.hpp>
#include <uroce/conformance/result.hpp>

namespace uroce::conformance {

/// Runs the checks in order, and hands each result over as it comes. Throws std::runtime_error if the run cannot go on.
void run_checks(const HostOptions& port, const DeviceSettings& settings, std::span<const Check> checks,
                const std::function<void(Result)>& on_result);

}  // namespace uroce::conformance

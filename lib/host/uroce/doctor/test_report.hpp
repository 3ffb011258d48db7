#pragma once

#include <uroce/doctor/step.hpp>
#include <uroce/host/link_spec.hpp>

// The parts of the file that `doctor --test` writes for a user to send.
namespace uroce::doctor {

/// Of Linux, DPDK, rdma-core, the processor, and the NIC with its driver and firmware.
Json versions_for(const LinkSpec& link);
Json step_json(const std::string& name, const StepResult& result);

/// In every string, replaces IP and MAC addresses, the host's name and the user's home folder.
Json without_private_text(Json value);

}  // namespace uroce::doctor

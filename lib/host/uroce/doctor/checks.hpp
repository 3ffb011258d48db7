#pragma once

#include <uroce/mlx5/policy.hpp>

#include "doctor.hpp"
#include "system.hpp"

// A check that takes a severity gives it to what it finds wanting.
namespace uroce::doctor {

using Findings = std::vector<Finding>;

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

Finding describe_versions(const System& system);
/// For links that work without hugepages.
Finding check_optional_hugepages(const System& system);
Finding check_nic_hugepages(const System& system, const mlx5::PciDevice& device);
Finding check_memif(const System& system);
Finding check_raw_sockets(const System& system, Severity severity);
/// For devices that pin all the memory they use.
Finding check_lock_limit(const System& system);
Finding check_device_file(const System& system, const std::string& name, const std::string& module);
/// The command that gives this program capabilities.
std::string grant_command(const System& system, std::string_view capabilities);

/// Link state and MTU.
Findings check_interface(const System& system, const std::string& name);
/// Everything for `iface:NAME`.
Findings check_iface_link(const System& system, const std::string& name);
/// Everything for `udp`, or for `udp:NAME`.
Findings check_udp_link(const System& system, const std::string& name);
Finding check_pfc(const System& system, const std::string& name);
std::optional<mlx5::PciDevice> connectx_behind(const System& system, const std::string& interface_name);

/// What this machine lacks for steering by QP, as in "rdma-core 46 (this is 44.0)". Empty if it lacks nothing.
std::string lacks_for_steering(const mlx5::PciDevice& device);
Findings check_connectx(const System& system, const mlx5::PciDevice& device, mlx5::Use use);
Finding check_zero_copy(const mlx5::PciDevice& device);
Findings check_vfio(const System& system, const mlx5::PciDevice& device);

}  // namespace uroce::doctor

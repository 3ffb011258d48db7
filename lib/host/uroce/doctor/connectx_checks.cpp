#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>
#include <array>
#include <sstream>

#include <uroce/mlx5/port_flows.hpp>
#include <uroce/mlx5/system_files.hpp>

#include "checks.hpp"

namespace uroce::doctor {
namespace {

using Version = std::array<unsigned, 3>;

/// The oldest that DPDK's guide lists. The first number names the chip: 28 is ConnectX-7.
constexpr auto oldest_firmware = std::to_array<Version>({{12, 21, 1000},
                                                         {14, 21, 1000},
                                                         {16, 21, 1000},
                                                         {18, 25, 1010},
                                                         {20, 27, 90},
                                                         {22, 27, 90},
                                                         {24, 28, 1002},
                                                         {26, 27, 90},
                                                         {28, 33, 2028}});
constexpr Version first_kernel_with_enable_roce{5, 5, 0};
constexpr int first_rdma_core_with_bth = 46;
/// DPDK refuses to match a BTH on the chips before it, which have ConnectX-5's steering format.
constexpr unsigned first_chip_with_bth = 22;

std::optional<Version> parse_version(const std::string& text) {
  Version version{};
  char dot = 0;
  std::istringstream stream(text);
  return stream >> version[0] >> dot >> version[1] >> dot >> version[2] ? std::optional(version) : std::nullopt;
}

Finding check_firmware(const mlx5::PciDevice& device) {
  const std::optional<Version> version = parse_version(device.firmware);
  if (!version) return {"firmware", Severity::note, fmt::format(R"(cannot read the version "{}")", device.firmware)};
  for (const Version& oldest : oldest_firmware)
    if (oldest[0] == (*version)[0] && *version < oldest)
      return {"firmware", Severity::warning,
              fmt::format("{} is older than {}.{}.{:04}, the oldest that DPDK supports", device.firmware, oldest[0],
                          oldest[1], oldest[2]),
              "sudo mlxfwmanager --online -u -d " + device.address};
  return {"firmware", Severity::ok, device.firmware};
}

Finding check_driver_version(const System& system, const mlx5::PciDevice& device) {
  const std::string own = mlx5::read_text(system.path("sys/module/mlx5_core/version"));
  const std::string kernel = mlx5::read_text(system.path("proc/sys/kernel/osrelease"));
  const std::string message = fmt::format("{} on mlx5_core {}, as {}", mlx5::model_name(device),
                                          own.empty() ? "of Linux " + kernel : own, device.rdma_device);
  const std::optional<Version> version = parse_version(kernel);
  if (device.roce_enabled == true && !device.has_roce_file && version && *version < first_kernel_with_enable_roce)
    return {"driver", Severity::warning, message + "; turning RoCE off needs Linux 5.5 or MLNX_OFED"};
  return {"driver", Severity::ok, message};
}

Findings check_pcie(const System& system, const mlx5::PciDevice& device) {
  const std::filesystem::path folder = system.path("sys/bus/pci/devices/" + device.address);
  const std::uint64_t lanes = mlx5::read_number(folder / "current_link_width").value_or(0);
  const std::uint64_t most = mlx5::read_number(folder / "max_link_width").value_or(0);
  if (lanes == 0 || lanes >= most) return {};
  return {{"pcie", Severity::warning, fmt::format("the slot gives it {} of its {} lanes; try another", lanes, most)}};
}

Finding check_connectx_capabilities(const System& system) {
  const std::string remedy = grant_command(system, "cap_net_raw,cap_net_admin,cap_sys_rawio,cap_ipc_lock");
  if (!system.has_capability(CAP_NET_RAW) || !system.has_capability(CAP_NET_ADMIN))
    return {"permissions", Severity::error, "its queues need CAP_NET_RAW and CAP_NET_ADMIN", remedy};
  if (!system.has_capability(CAP_SYS_RAWIO))
    return {"permissions", Severity::warning, "steering by QP needs CAP_SYS_RAWIO", remedy};
  return {"permissions", Severity::ok, "CAP_NET_RAW, CAP_NET_ADMIN and CAP_SYS_RAWIO are held"};
}

/// When a ring has stayed full for too long, the NIC stops pausing for it. Only with this flag is that turned on again.
Finding check_delay_drop(const System& system, const std::string& name) {
  const auto words = system.ask("ethtool", {"--show-priv-flags", name}).value_or(std::vector<std::string>{});
  // ethtool pads the names to one width, so only the longest has its colon attached.
  const auto flag =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("dropless_rq"); });
  const auto value = std::find_if(flag, words.end(), [](const auto& word) { return word == "on" || word == "off"; });
  if (value == words.end())
    return {"delay_drop", Severity::note,
            "ethtool shows no dropless_rq, which came with MLNX_OFED 5.5, so a full ring may drop frames"};
  if (*value == "on") return {"delay_drop", Severity::ok, "dropless_rq is on, so a full ring can pause the link"};
  return {"delay_drop", Severity::note, "dropless_rq is off, so after one long stall a full ring drops frames",
          fmt::format("sudo ethtool --set-priv-flags {} dropless_rq on", shell_word(name))};
}

Finding check_steering(const mlx5::PciDevice& device) {
  const std::string lacks = lacks_for_steering(device);
  if (lacks.empty()) return {"steering", Severity::ok, "frames can be steered to lcores by QP"};
  return {"steering", Severity::note, "by RSS and hand-off between lcores; steering by QP needs " + lacks};
}

}  // namespace

std::string lacks_for_steering(const mlx5::PciDevice& device) {
  std::vector<std::string> lacks;
  if (!mlx5::dpdk_matches_qp()) lacks.push_back(fmt::format("DPDK 23.07 (this is {})", mlx5::dpdk_version()));
  // DPDK has libmlx5 build the rules of every group but the first.
  if (const std::string version = rdma_core_version(); std::atoi(version.c_str()) < first_rdma_core_with_bth)
    lacks.push_back(
        fmt::format("rdma-core {} (this is {})", first_rdma_core_with_bth, version.empty() ? "unknown" : version));
  if (const std::optional<Version> firmware = parse_version(device.firmware);
      firmware && (*firmware)[0] < first_chip_with_bth)
    lacks.emplace_back("a ConnectX-6 Dx or later");
  return fmt::format("{}", fmt::join(lacks, " and "));
}

Findings check_connectx(const System& system, const mlx5::PciDevice& device, mlx5::Use use) {
  const bool dpdk = use == mlx5::Use::dpdk;
  const auto obstacle = mlx5::find_obstacle(device, use);
  const bool driver_ready = !obstacle || obstacle->subject != "driver";

  Findings findings;
  if (driver_ready) findings = {check_driver_version(system, device), check_firmware(device)};
  if (obstacle)
    findings.push_back({obstacle->subject, Severity::error, obstacle->cause, obstacle->remedy});
  else
    findings.push_back({"enable_roce", Severity::ok, dpdk ? "off, so UDP port 4791 reaches uroce" : "on"});
  append(findings, check_pcie(system, device));

  if (!device.interface_name.empty() && !device.infiniband) {
    append(findings, check_interface(system, device.interface_name));
    findings.push_back(check_pfc(system, device.interface_name));
    if (dpdk) findings.push_back(check_delay_drop(system, device.interface_name));
  } else if (!obstacle) {
    findings.push_back({"link", Severity::error, "it has no interface in this network namespace"});
  }
  if (driver_ready) findings.push_back(check_device_file(system, "infiniband/" + device.verbs_node, "ib_uverbs"));
  findings.push_back(check_lock_limit(system));
  if (dpdk)
    append(findings, {check_connectx_capabilities(system),
                      check_nic_hugepages(system, device),
                      {"iommu", Severity::ok, device.iommu_group ? "on; mlx5 needs no vfio" : "off; mlx5 needs none"},
                      check_zero_copy(device),
                      check_steering(device)});
  return findings;
}

}  // namespace uroce::doctor

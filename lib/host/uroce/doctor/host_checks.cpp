#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/base/text.hpp>
#include <uroce/mlx5/port_flows.hpp>
#include <uroce/mlx5/system_files.hpp>

#include "checks.hpp"

namespace uroce::doctor {
namespace {

constexpr std::uint64_t ample_hugepages = 512;
constexpr std::uint64_t ample_bytes = ample_hugepages << 21;
const char* const all_hugepages = "sys/kernel/mm/hugepages";

std::uint64_t free_hugepage_bytes(const System& system, const std::string& folder) {
  const auto count = [&](const char* size) {
    return mlx5::read_number(system.path(folder) / size / "free_hugepages").value_or(0);
  };
  return (count("hugepages-2048kB") << 21) + (count("hugepages-1048576kB") << 30);
}

/// Adds to the pages that are reserved, which other programs may be using.
std::string reserve_command(const System& system, const std::string& folder) {
  const std::string file = folder + "/hugepages-2048kB/nr_hugepages";
  return fmt::format("echo {} | sudo tee /{}", mlx5::read_number(system.path(file)).value_or(0) + ample_hugepages,
                     file);
}

}  // namespace

Finding describe_versions(const System& system) {
  const std::string kernel = mlx5::read_text(system.path("proc/sys/kernel/osrelease"));
  return {"versions", Severity::ok,
          fmt::format("Linux {}, {}", kernel.empty() ? "of unknown version" : kernel, mlx5::dpdk_version())};
}

Finding check_optional_hugepages(const System& system) {
  const std::uint64_t bytes = free_hugepage_bytes(system, all_hugepages);
  if (bytes > 0) return {"hugepages", Severity::ok, format_size(bytes) + " free"};
  return {"hugepages", Severity::note, "none free; only pci links need them", reserve_command(system, all_hugepages)};
}

Finding check_nic_hugepages(const System& system, const mlx5::PciDevice& device) {
  std::string folder = fmt::format("sys/devices/system/node/node{}/hugepages", device.numa_node.value_or(0));
  std::string place = fmt::format(" on the NIC's NUMA node, {}", device.numa_node.value_or(0));
  if (!device.numa_node || !mlx5::is_present(system.path(folder))) {
    folder = all_hugepages;
    place.clear();
  }
  const std::uint64_t bytes = free_hugepage_bytes(system, folder);
  if (bytes > 0) return {"hugepages", Severity::ok, format_size(bytes) + " free" + place};
  if (free_hugepage_bytes(system, all_hugepages) > 0)
    return {"hugepages", Severity::warning, "none free" + place + ", so frames would cross between sockets",
            reserve_command(system, folder)};
  return {"hugepages", Severity::error, "none free, and a pci link needs them", reserve_command(system, folder)};
}

Finding check_memif(const System& system) {
  const std::filesystem::path folder =
      chosen_runtime_folder().value_or(system.path(fmt::format("tmp/uroce-{}", geteuid())));
  const std::string shown = shell_word(printable(folder.native()));
  const std::string another = "export UROCE_RUNTIME_DIR=$(mktemp -d)";
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) {
    if (faccessat(AT_FDCWD, std::filesystem::absolute(folder).parent_path().c_str(), W_OK, AT_EACCESS) != 0)
      return {"memif", Severity::error, shown + ", the folder for its sockets, cannot be made", another};
  } else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    return {"memif", Severity::error, shown + ", where its sockets go, is not a folder of your own", another};
  } else if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return {"memif", Severity::error, shown + ", where its sockets go, is open to others", "chmod 700 " + shown};
  }
  return {"memif", Severity::ok, "works with no NIC and no privilege; try `uroce demo`"};
}

std::string grant_command(const System& system, std::string_view capabilities) {
  return fmt::format("sudo setcap {}+ep {}", capabilities, system.program());
}

Finding check_raw_sockets(const System& system, Severity severity) {
  if (system.has_capability(CAP_NET_RAW))
    return {"permissions", Severity::ok, "CAP_NET_RAW is held, so iface links can open any Ethernet interface"};
  return {"permissions", severity, "iface links need CAP_NET_RAW", grant_command(system, "cap_net_raw")};
}

Finding check_lock_limit(const System& system) {
  const std::optional<std::uint64_t> limit = system.lock_limit();
  if (!limit) return {"memlock", Severity::ok, "unlimited"};
  if (*limit >= ample_bytes) return {"memlock", Severity::ok, format_size(*limit)};
  return {"memlock", Severity::warning,
          fmt::format("only {} may be locked, and all memory that the NIC reaches counts", format_size(*limit)),
          "sudo prlimit --memlock=unlimited --pid $$"};
}

Finding check_device_file(const System& system, const std::string& name, const std::string& module) {
  const std::string shown = shell_word("/dev/" + name);
  if (faccessat(AT_FDCWD, system.path("dev/" + name).c_str(), R_OK | W_OK, AT_EACCESS) == 0)
    return {"device_file", Severity::ok, shown + " can be opened"};
  if (errno == ENOENT)
    return {"device_file", Severity::error, shown + " is missing; a container must be given it",
            "sudo modprobe " + module};
  return {"device_file", Severity::error, shown + " is closed to this user", "sudo chown \"$USER\" " + shown};
}

}  // namespace uroce::doctor

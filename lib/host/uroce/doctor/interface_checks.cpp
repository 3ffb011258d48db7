#include <fmt/format.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <algorithm>

#include <uroce/base/text.hpp>
#include <uroce/mlx5/system_files.hpp>
#include <uroce/udp/socket.hpp>
#include <uroce/wire/ip.hpp>
#include <uroce/wire/path.hpp>

#include "checks.hpp"

namespace uroce::doctor {
namespace {

/// The kernel's packet rings, which DPDK locks.
constexpr std::uint64_t packet_ring_bytes = 8 << 20;

Finding no_interface(const std::string& name) {
  return {"link", Severity::error, "there is no interface " + name + "; `ip link` lists them"};
}

Finding check_link_state(const mlx5::NetworkInterface& interface) {
  const std::string& name = interface.name;
  if ((interface.flags & IFF_UP) == 0)
    return {"link", Severity::error, name + " is down", fmt::format("sudo ip link set {} up", shell_word(name))};
  if (!interface.has_carrier)
    return {"link", Severity::warning, name + " has no carrier; check the cable and the other end"};
  const auto speed = interface.megabits;
  return {"link", Severity::ok, name + " is up" + (speed ? fmt::format(" at {:g} Gb/s", *speed / 1000.0) : "")};
}

Finding check_mtu(const std::string& name, std::uint32_t mtu) {
  const std::uint32_t path_mtu = wire::largest_path_mtu(mtu);
  const std::string remedy = fmt::format("sudo ip link set {} mtu 4200", shell_word(name));
  if (path_mtu == 0) return {"mtu", Severity::error, fmt::format("{} is too small for any path MTU", mtu), remedy};
  const std::string message = fmt::format("{} carries a path MTU of {}", mtu, path_mtu);
  if (path_mtu == wire::max_path_mtu) return {"mtu", Severity::ok, message};
  return {"mtu", Severity::warning, message + "; 4096 is faster, if the switch and peers allow it", remedy};
}

bool is_roce_port_bound(const System& system) {
  const std::string port = fmt::format(":{:04X}", wire::roce_udp_port);
  for (const char* table : {"proc/net/udp", "proc/net/udp6"})
    for (const std::string& line : mlx5::read_lines(system.path(table)))
      if (const auto words = split_words(line); words.size() > 1 && words[1].ends_with(port)) return true;
  return false;
}

/// dcb prints a map as words such as "3:on" and "26:3".
std::vector<std::string> keys_with(const std::vector<std::string>& words, const std::string& value) {
  std::vector<std::string> keys;
  for (const std::string& word : words)
    if (word.ends_with(':' + value)) keys.push_back(word.substr(0, word.find(':')));
  return keys;
}

}  // namespace

Findings check_interface(const System& system, const std::string& name) {
  const std::optional<mlx5::NetworkInterface> interface = system.interface(name);
  if (!interface) return {no_interface(name)};
  return {check_link_state(*interface), check_mtu(name, interface->mtu)};
}

std::optional<mlx5::PciDevice> connectx_behind(const System& system, const std::string& interface_name) {
  for (const mlx5::PciDevice& device : mlx5::PciDevice::network_devices(system.path("sys")))
    if (mlx5::is_mlx5(device) && device.interface_name == interface_name) return device;
  return std::nullopt;
}

Findings check_iface_link(const System& system, const std::string& name) {
  const std::optional<mlx5::NetworkInterface> interface = system.interface(name);
  if (!interface) return {no_interface(name)};
  if (interface->type != ARPHRD_ETHER)
    return {{"link", Severity::error, name + " is not an Ethernet interface; on one host use memif or a veth pair"}};

  Findings findings = check_interface(system, name);
  findings.push_back(check_raw_sockets(system, Severity::error));
  if (const auto limit = system.lock_limit(); limit && *limit < packet_ring_bytes)
    findings.push_back({"memlock", Severity::error,
                        fmt::format("only {} may be locked, and the packet rings take {}", format_size(*limit),
                                    format_size(packet_ring_bytes)),
                        "sudo prlimit --memlock=unlimited --pid $$"});
  if (is_roce_port_bound(system))
    findings.push_back({"udp_port", Severity::warning,
                        "another program or Soft-RoCE holds UDP port 4791, so uroce needs an --address of its own"});
  if (const auto device = connectx_behind(system, name))
    if (const auto obstacle = mlx5::find_obstacle(*device, mlx5::Use::dpdk); obstacle && device->roce_enabled == true)
      findings.push_back({obstacle->subject, Severity::error, obstacle->cause, obstacle->remedy});
  return findings;
}

Findings check_udp_link(const System& system, const std::string& name) {
  if (!name.empty() && !system.interface(name)) return {no_interface(name)};
  Findings findings = name.empty() ? Findings() : check_interface(system, name);
  findings.push_back(is_roce_port_bound(system)
                         ? Finding{"udp_port", Severity::error, "another program or Soft-RoCE holds UDP port 4791"}
                         : Finding{"udp_port", Severity::ok, "UDP port 4791 is free; the firewall must let it in"});
  const std::size_t buffer = udp::largest_receive_buffer();
  if (buffer < udp::wanted_receive_buffer)
    findings.push_back(
        {"socket_buffer", Severity::note,
         fmt::format("a socket may buffer only {}, so senders keep no more than that in flight", format_size(buffer)),
         fmt::format("sudo sysctl net.core.rmem_max={0} net.core.wmem_max={0}", udp::wanted_receive_buffer)});
  return findings;
}

Finding check_pfc(const System& system, const std::string& name) {
  const auto pfc = system.ask("dcb", {"pfc", "show", "dev", name, "prio-pfc"});
  const auto map = pfc ? system.ask("dcb", {"-N", "app", "show", "dev", name, "dscp-prio"}) : std::nullopt;
  if (!pfc || !map)
    return {"pfc", Severity::note, "unknown: iproute2's dcb is missing or got no answer, as on a virtual function"};

  const std::vector<std::string> priorities = keys_with(*pfc, "on");
  // mlx5 trusts DSCP for as long as the table has a DSCP entry.
  const auto trust = [&](const std::string& priority) {
    return fmt::format("sudo dcb app add dev {} dscp-prio 26:{}", shell_word(name), shell_word(priority));
  };
  if (priorities.empty())
    return {"pfc", Severity::note, "off, so congestion drops frames; turn it on only together with the switch's",
            fmt::format("sudo dcb pfc set dev {} prio-pfc 3:on && {}", shell_word(name), trust("3"))};

  std::vector<std::string> dscps;
  for (const std::string& priority : priorities)
    std::ranges::copy(keys_with(*map, priority), std::back_inserter(dscps));
  const std::string state = fmt::format("on for priority {}", fmt::join(priorities, ", "));
  if (dscps.empty())
    return {"pfc", Severity::warning, state + ", but no DSCP maps there, so untagged frames are not covered",
            trust(priorities.front())};
  return {"pfc", Severity::ok, fmt::format("{}; choose it with --dscp {}", state, fmt::join(dscps, ", "))};
}

}  // namespace uroce::doctor

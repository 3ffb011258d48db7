// The steps that show whether the kernel, which shares the port, is disturbed.
#include <fmt/format.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include <thread>

#include <uroce/host/kernel_network.hpp>
#include <uroce/udp/socket.hpp>

#include "port_steps.hpp"

namespace uroce::doctor {
namespace {

const char* const needs_interface = "the link has no kernel interface";
constexpr std::uint16_t discard_port = 9;
constexpr Duration arp_timeout = std::chrono::seconds(4);

/// Makes the kernel forget a neighbour, and ask for it again.
class ArpProbe {
 public:
  ArpProbe(const std::string& interface, const IpAddress& peer) {
    const udp::SocketAddress address(peer, discard_port);
    entry_.arp_pa = address.any;
    interface.copy(entry_.arp_dev, sizeof entry_.arp_dev - 1);
    // An entry that the user has made is a setting, and stays.
    if ((flags() & ATF_PERM) == 0) ioctl(socket_.get(), SIOCDARP, &entry_);
    was_forgotten_ = !is_answered();
    setsockopt(socket_.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(), interface.size());
    sendto(socket_.get(), "", 0, MSG_DONTROUTE, &address.any, sizeof address.v4);
  }

  bool was_forgotten() const { return was_forgotten_; }
  bool is_answered() const { return (flags() & ATF_COM) != 0; }

 private:
  int flags() const {
    arpreq answer = entry_;
    return ioctl(socket_.get(), SIOCGARP, &answer) == 0 ? answer.arp_flags : 0;
  }

  FileDescriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  arpreq entry_{};
  bool was_forgotten_ = false;
};

/// Empty if nothing differs.
std::string describe_changes(const Json& before, const Json& after, std::string_view when) {
  std::string changes;
  for (const auto& [name, value] : before.items())
    if (const Json now = after.value(name, Json()); now != value)
      changes += fmt::format("{} was {}, and is {} {}; ", name, json_text(value), json_text(now), when);
  return changes;
}

}  // namespace

Json read_interface_settings(const System& system, const std::string& name) {
  const mlx5::NetworkInterface interface = system.interface(name).value_or(mlx5::NetworkInterface{});
  Json settings{{"mtu", interface.mtu},
                {"up", (interface.flags & IFF_UP) != 0},
                {"promiscuous", (interface.flags & IFF_PROMISC) != 0},
                {"all_multicast", (interface.flags & IFF_ALLMULTI) != 0},
                {"mac", interface.mac},
                {"addresses", Json::array()}};
  // The kernel may still be making its link-local address.
  for (const Subnet& subnet : host::kernel_addresses(name))
    if (!subnet.address.is_link_local()) settings["addresses"].push_back(subnet.to_string());
  const auto add = [&](const char* key, const std::string& tool, std::vector<std::string> arguments) {
    if (const auto words = system.ask(tool, std::move(arguments)))
      settings[key] = fmt::format("{}", fmt::join(*words, " "));
  };
  add("pfc", "dcb", {"pfc", "show", "dev", name, "prio-pfc"});
  add("dscp_map", "dcb", {"-N", "app", "show", "dev", name, "dscp-prio"});
  add("pause", "ethtool", {"--show-pause", name});
  add("rings", "ethtool", {"--show-ring", name});
  add("channels", "ethtool", {"--show-channels", name});
  add("private_flags", "ethtool", {"--show-priv-flags", name});
  return settings;
}

StepResult try_interface_settings(const TestedPort& port) {
  if (port.interface.empty()) return skipped(needs_interface);
  const auto changes_now = [&](std::string_view when) {
    return describe_changes(port.first_settings, read_interface_settings(port.system, port.interface), when);
  };
  std::string changes;
  {
    const OpenedPort opened(port.plan.port);
    changes = changes_now("while the port is open");
  }
  changes += changes_now("afterwards");
  if (!changes.empty()) return {Outcome::failed, changes.substr(0, changes.size() - 2), port.first_settings};
  return {Outcome::passed, "the interface's settings are the same before, during and after", port.first_settings};
}

StepResult try_kernel_arp(const TestedPort& port) {
  if (port.interface.empty()) return skipped(needs_interface);
  if (port.plan.port.link.is_udp()) return skipped("a udp link leaves ARP to the kernel");
  if (!port.plan.peer) return skipped(needs_peer);
  const IpAddress& peer = *port.plan.peer;
  const auto reaches_peer = [&](const Subnet& subnet) { return subnet.contains(peer); };
  if (!peer.is_v4() || std::ranges::none_of(host::kernel_addresses(port.interface), reaches_peer))
    return skipped("it needs a PEER on one of the kernel's IPv4 subnets");

  const ArpProbe control(port.interface, peer);
  if (!control.was_forgotten())
    return skipped("the kernel's ARP entry for the peer is permanent, or needs CAP_NET_ADMIN");
  for (Duration waited{}; waited < arp_timeout && !control.is_answered(); waited += std::chrono::milliseconds(10))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (!control.is_answered()) return skipped("the peer does not answer the kernel's ARP even while the port is closed");

  OpenedPort opened(with_own_addresses(port.plan.port));
  const ArpProbe probe(port.interface, peer);
  if (!opened.host.device().wait_until([&] { return probe.is_answered(); }, arp_timeout))
    return {Outcome::failed, "the kernel gets no answer to its ARP while uroce has an IPv4 address of its own"};
  return {Outcome::passed, "the kernel's ARP works while uroce has an IPv4 address of its own"};
}

}  // namespace uroce::doctor

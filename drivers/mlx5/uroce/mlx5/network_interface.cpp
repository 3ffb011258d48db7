#include "network_interface.hpp"

#include <fmt/format.h>
#include <linux/ethtool.h>
#include <net/if.h>
#include <netlink/netlink.h>
#include <netlink/route/link.h>

#include <algorithm>
#include <array>
#include <memory>

#include <uroce/base/driver_counters.hpp>
#include <uroce/base/text.hpp>

#include "system_files.hpp"

namespace uroce::mlx5 {
namespace {

NetworkInterface describe_link(rtnl_link* link) {
  const std::string name = rtnl_link_get_name(link);
  std::array<char, 128> mac{};
  NetworkInterface found{.name = printable(name),
                         .type = rtnl_link_get_arptype(link),
                         .flags = rtnl_link_get_flags(link),
                         .has_carrier = rtnl_link_get_carrier(link) != 0,
                         .mtu = rtnl_link_get_mtu(link),
                         .mac = nl_addr2str(rtnl_link_get_addr(link), mac.data(), mac.size()),
                         .port_name = printable(rtnl_link_get_phys_port_name(link))};
  ethtool_drvinfo driver{};
  driver.cmd = ETHTOOL_GDRVINFO;
  if (ask_ethtool(name, &driver)) found.bus_address = printable(driver.bus_info);
  ethtool_cmd settings{};
  settings.cmd = ETHTOOL_GSET;
  if ((found.flags & IFF_RUNNING) != 0 && ask_ethtool(name, &settings))
    if (const std::uint32_t speed = ethtool_cmd_speed(&settings); speed != 0 && speed != UINT32_MAX)
      found.megabits = speed;
  return found;
}

std::vector<NetworkInterface> interfaces_from_kernel() {
  const std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket(nl_socket_alloc(), nl_socket_free);
  nl_cache* links = nullptr;
  int result = nl_connect(socket.get(), NETLINK_ROUTE);
  if (result >= 0) result = rtnl_link_alloc_cache(socket.get(), AF_UNSPEC, &links);
  if (result < 0) throw std::runtime_error(fmt::format("cannot list the network interfaces: {}", nl_geterror(result)));
  const std::unique_ptr<nl_cache, void (*)(nl_cache*)> owned(links, nl_cache_free);
  std::vector<NetworkInterface> interfaces;
  for (nl_object* link = nl_cache_get_first(links); link != nullptr; link = nl_cache_get_next(link))
    interfaces.push_back(describe_link(reinterpret_cast<rtnl_link*>(link)));
  return interfaces;
}

std::vector<NetworkInterface> interfaces_from_files(const std::filesystem::path& sysfs) {
  std::vector<NetworkInterface> interfaces;
  const auto add_all = [&](const std::filesystem::path& folder, const std::string& bus_address) {
    for (const std::string& name : list_names(folder)) {
      if (std::ranges::count(interfaces, name, &NetworkInterface::name) != 0) continue;
      const auto number = [&](const char* file, unsigned otherwise = 0) {
        return static_cast<unsigned>(read_number(folder / name / file).value_or(otherwise));
      };
      interfaces.push_back({name, number("type"), number("flags", IFF_UP), number("carrier") == 1, number("mtu"),
                            read_number(folder / name / "speed"), read_text(folder / name / "address"), bus_address,
                            read_text(folder / name / "phys_port_name")});
    }
  };
  for (const std::string& address : list_names(sysfs / "bus/pci/devices"))
    add_all(sysfs / "bus/pci/devices" / address / "net", address);
  add_all(sysfs / "class/net", "");
  return interfaces;
}

}  // namespace

std::vector<NetworkInterface> network_interfaces(const std::filesystem::path& sysfs) {
  std::vector<NetworkInterface> all = sysfs == "/sys" ? interfaces_from_kernel() : interfaces_from_files(sysfs);
  std::ranges::sort(all, {}, &NetworkInterface::name);
  return all;
}

std::optional<NetworkInterface> find_interface(const std::string& name, const std::filesystem::path& sysfs) {
  const std::vector<NetworkInterface> all = network_interfaces(sysfs);
  const auto found = std::ranges::find(all, name, &NetworkInterface::name);
  return found != all.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace uroce::mlx5

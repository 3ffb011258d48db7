#include "driver_counters.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <vector>

#include "file_descriptor.hpp"

namespace uroce {

bool ask_ethtool(const std::string& interface, void* command) {
  const FileDescriptor handle(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return ioctl(handle.get(), SIOCETHTOOL, &request) == 0;
}

std::map<std::string, std::uint64_t> read_driver_counters(const std::string& interface) {
  const auto ask = [&](void* command) { return ask_ethtool(interface, command); };
  ethtool_drvinfo driver{};
  driver.cmd = ETHTOOL_GDRVINFO;
  if (!ask(&driver)) return {};

  // The kernel ignores the size of these buffers, and adding queues meanwhile adds counters, so leave spare room.
  const std::size_t room = 2 * std::size_t{driver.n_stats} + 4096;
  std::vector<std::uint64_t> name_buffer(room * ETH_GSTRING_LEN / sizeof(std::uint64_t));
  std::vector<std::uint64_t> value_buffer(room);
  auto* names = reinterpret_cast<ethtool_gstrings*>(name_buffer.data());
  auto* values = reinterpret_cast<ethtool_stats*>(value_buffer.data());
  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  values->cmd = ETHTOOL_GSTATS;
  if (!ask(names) || !ask(values) || names->len != values->n_stats) return {};

  std::map<std::string, std::uint64_t> counters;
  for (std::size_t i = 0; i < values->n_stats; ++i) {
    const auto* name = reinterpret_cast<const char*>(&names->data[i * ETH_GSTRING_LEN]);
    counters[std::string(name, strnlen(name, ETH_GSTRING_LEN))] = values->data[i];
  }
  return counters;
}

}  // namespace uroce

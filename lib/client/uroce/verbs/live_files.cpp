// The preload's half of the device files that change: GIDs, link states and counters.
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include <uroce/attach/live_files.hpp>
#include <uroce/attach/variables.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce::attach {
namespace {

/// A relative path says little, but a needless refresh does no harm.
bool may_be_live(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const bool is_of_link = name == "state" || name == "phys_state" || name == "rate";
  if (path.starts_with('/'))
    return path.starts_with("/sys/class/infiniband/") && (has("counters") || has("/gid") || has("/net") || is_of_link);
  if (path.starts_with("./")) path.remove_prefix(2);
#define UROCE_NAME(name, meaning) std::string_view(#name),
  static constexpr std::array hardware_counters{UROCE_COUNTERS(UROCE_NAME)};
#undef UROCE_NAME
  return is_of_link || path.starts_with("port_xmit_") || path.starts_with("port_rcv_") || has("counters/") ||
         has("gids/") || has("gid_attrs/") || std::ranges::find(hardware_counters, path) != hardware_counters.end();
}

}  // namespace

void refresh_if_live(const char* path) {
  constexpr int patience_ms = 2000;
  const char* folder = path != nullptr && may_be_live(path) ? variable::value_of(variable::device_files) : nullptr;
  if (folder == nullptr) return;
  const int earlier_error = errno;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const int length = std::snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", folder, refresh_socket_name);
  pollfd server{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN, 0};
  if (length < std::ssize(address.sun_path) &&
      connect(server.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    poll(&server, 1, patience_ms);
  close(server.fd);
  errno = earlier_error;
}

}  // namespace uroce::attach

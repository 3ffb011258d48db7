#include "control_socket.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>

#include <uroce/attach/protocol.hpp>
#include <uroce/base/unix_address.hpp>

namespace uroce::daemon {
namespace {

FileDescriptor new_socket() { return FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

}  // namespace

std::string control_error(std::string_view message) { return fmt::format(R"({{"ok":false,"error":{:?}}})", message); }

ControlSocket::ControlSocket(std::filesystem::path path, std::optional<gid_t> group)
    : path_(std::move(path)),
      group_(group),
      lock_(path_, "the control socket", "stop it, or give this one a `socket` in [control]") {
  if (std::filesystem::is_socket(path_) && !call_with_path(connect, new_socket(), path_)) unlink(path_.c_str());

  socket_ = new_socket();
  // Nobody can connect until `listen`, by when the mode is right.
  if (!call_with_path(bind, socket_, path_) || chmod(path_.c_str(), group ? 0660 : 0600) != 0 ||
      (group && chown(path_.c_str(), -1, *group) != 0) || listen(socket_.get(), SOMAXCONN) != 0)
    throw_errno("cannot make the control socket " + path_.native());
}

ControlSocket::~ControlSocket() {
  unlink(path_.c_str());
  if (std::error_code ignored; std::filesystem::is_socket(attach::program_socket_of(path_), ignored))
    unlink(attach::program_socket_of(path_).c_str());
}

FileDescriptor ControlSocket::listen_for_programs() const {
  const std::filesystem::path path = attach::program_socket_of(path_);
  if (std::filesystem::is_socket(path)) unlink(path.c_str());
  return shm::MessageSocket::listen(path, group_ ? 0660 : 0600, group_);
}

FileDescriptor send_control_request(const std::filesystem::path& path, std::string_view request) {
  FileDescriptor socket = new_socket();
  const timeval patience{.tv_sec = 15, .tv_usec = 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);

  const std::filesystem::path first = path.empty() ? default_control_socket() : path;
  if (!call_with_path(connect, socket, first)) {
    const int error = errno;
    if (!path.empty() || !call_with_path(connect, socket, system_control_socket))
      throw std::runtime_error(
          fmt::format("cannot reach uroced at {} ({}); start it, run this as its user, or give --socket",
                      first.native(), std::strerror(error)));
  }
  const std::string line = std::string(request) + '\n';
  if (send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) throw_errno("cannot ask uroced");
  return socket;
}

}  // namespace uroce::daemon

#include "control_socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <uroce/attach/protocol.hpp>
#include <uroce/base/unix_address.hpp>
#include <uroce/host/host_options.hpp>

namespace uroce::daemon {

ControlSocket::ControlSocket(std::filesystem::path path, std::optional<gid_t> group)
    : path_(std::move(path)),
      group_(group),
      lock_(path_, "the control socket", "stop it, or give this one a `socket` in [control]") {
  if (std::filesystem::is_socket(path_) && !call_with_path(connect, unix_stream_socket(), path_)) unlink(path_.c_str());
  remove_program_sockets();

  socket_ = unix_stream_socket();
  // Nobody can connect until `listen`, by when the mode is right.
  if (!call_with_path(bind, socket_, path_) || chmod(path_.c_str(), group ? 0660 : 0600) != 0 ||
      (group && chown(path_.c_str(), -1, *group) != 0) || listen(socket_.get(), SOMAXCONN) != 0)
    throw_errno("cannot make the control socket " + path_.native());
}

ControlSocket::~ControlSocket() {
  unlink(path_.c_str());
  remove_program_sockets();
}

void ControlSocket::remove_program_sockets() const {
  for (std::size_t port = 0; port < max_ports; ++port)
    if (std::error_code ignored; std::filesystem::is_socket(attach::program_socket_of(path_, port), ignored))
      unlink(attach::program_socket_of(path_, port).c_str());
}

FileDescriptor ControlSocket::listen_for_programs(std::size_t port) const {
  return shm::MessageSocket::listen(attach::program_socket_of(path_, port), group_ ? 0660 : 0600, group_);
}

}  // namespace uroce::daemon

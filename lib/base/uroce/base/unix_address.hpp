#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <stdexcept>

#include <uroce/base/file_descriptor.hpp>

namespace uroce {

inline FileDescriptor unix_stream_socket() { return FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

/// `call` is bind or connect. Throws std::invalid_argument for a path that is too long.
inline bool call_with_path(decltype(connect) call, const FileDescriptor& socket, const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.native().size() >= sizeof address.sun_path)
    throw std::invalid_argument(path.native() + " is too long for a socket; choose a shorter path");
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace uroce

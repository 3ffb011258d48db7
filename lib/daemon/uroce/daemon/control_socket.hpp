#pragma once

#include <filesystem>
#include <optional>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/base/runtime_folder.hpp>
#include <uroce/daemon/lock_file.hpp>

// A client sends one line, and gets one line of JSON. After `capture`, frames follow it (see `CapturedFrame`) until the
// client closes its sending side.
namespace uroce::daemon {

inline constexpr std::string_view status_request = "status";
inline constexpr std::string_view capture_request = "capture";

/// The listening socket, and the lock that keeps other daemons off its path.
class ControlSocket : Pinned {
 public:
  /// Throws std::runtime_error if another daemon has it.
  ControlSocket(std::filesystem::path path, std::optional<gid_t> group);
  ~ControlSocket();

  /// A new descriptor for the listening socket.
  int duplicate() const { return dup(socket_.get()); }
  /// Listens beside it, for programs that attach to a port.
  FileDescriptor listen_for_programs(std::size_t port) const;

 private:
  void remove_program_sockets() const;

  std::filesystem::path path_;
  std::optional<gid_t> group_;
  LockFile lock_;
  FileDescriptor socket_;
};

}  // namespace uroce::daemon

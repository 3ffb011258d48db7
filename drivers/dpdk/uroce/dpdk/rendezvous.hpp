#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/base/runtime_folder.hpp>

namespace uroce::dpdk {

using uroce::runtime_folder;

/// Decides which of the two processes on a named link is the server. Each holds its role as a lock on a file, so the
/// kernel frees the role however the process ends. The lock is one byte long for each of its lcores, which tells the
/// peer their number. The last process to leave removes the link's files.
class Rendezvous : Pinned {
 public:
  /// Takes the server's role if it is free, and else the client's. Throws std::runtime_error if both are taken.
  Rendezvous(const std::filesystem::path& folder, const std::string& name, std::size_t lcores = 1,
             const std::string& kind = "memif");
  ~Rendezvous();

  bool is_server() const { return role_ == Byte::server; }
  /// Free for the server to bind.
  const std::string& socket_path() const { return socket_path_; }
  /// 0 while there is no peer.
  std::size_t peer_lcores() const;
  bool peer_present() const { return peer_lcores() != 0; }

  /// Connecting blocks while a server's backlog is full, so a client connects only once for each invitation, and the
  /// server invites only when it has just emptied its backlog.
  void set_invitation(bool open);
  bool take_invitation();

 private:
  /// Where each lock starts in the file. A process must hold `setup` to take a role or to remove the files.
  enum class Byte : std::uint8_t { setup = 0, server = 32, client = 64 };

  bool lock(int command, Byte byte, short type, std::size_t length = 1) const;

  std::string socket_path_;
  std::string lock_path_;
  FileDescriptor file_;
  Byte role_ = Byte::server;
};

}  // namespace uroce::dpdk

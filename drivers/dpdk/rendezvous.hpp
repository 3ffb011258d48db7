#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce::dpdk {

/// Where this user's named links live: $UROCE_RUNTIME_DIR, or else /tmp/uroce-$UID. It is made if it is missing, and
/// refused if anybody else could enter it.
std::filesystem::path runtime_folder();

/// One of the two seats at a named link. A seat is a lock on one byte of a file, so the kernel frees it however its
/// holder ends. The last to leave removes the link's files.
class Rendezvous : Pinned {
 public:
  /// Takes the server's seat if it is free, and else the client's. Throws std::runtime_error if both are taken.
  Rendezvous(const std::filesystem::path& folder, const std::string& name);
  ~Rendezvous();

  bool is_server() const { return seat_ == Byte::server; }
  /// Free for the server to bind.
  const std::string& socket_path() const { return socket_path_; }
  bool peer_present() const;

  /// Connecting blocks while a server's backlog is full, so a client connects only once for each invitation, and the
  /// server invites only when it has just emptied its backlog.
  void set_invitation(bool open);
  bool take_invitation();

 private:
  /// Whoever holds `door` may take a seat or remove the files.
  enum class Byte : std::uint8_t { server, client, door };

  bool lock(int command, Byte byte, short type) const;

  std::string socket_path_;
  std::string lock_path_;
  FileDescriptor file_;
  Byte seat_ = Byte::server;
};

}  // namespace uroce::dpdk

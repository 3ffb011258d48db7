#include "rendezvous.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/link/qp_owners.hpp>

namespace uroce::dpdk {
namespace {

struct flock byte_range(off_t offset, short type, std::size_t length = 1) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = static_cast<off_t>(length);
  return range;
}

bool is_unlinked(const FileDescriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

Rendezvous::Rendezvous(const std::filesystem::path& folder, const std::string& name, std::size_t lcores,
                       const std::string& kind)
    : socket_path_(folder / (name + (kind == "memif" ? "" : ":" + kind) + ".sock")),
      lock_path_(std::filesystem::path(socket_path_).replace_extension(".lock")) {
  if (socket_path_.size() >= sizeof(sockaddr_un::sun_path) || socket_path_.find_first_of(",=[]") != std::string::npos)
    throw std::invalid_argument(
        fmt::format("{} cannot be a link's socket: use a UROCE_RUNTIME_DIR that keeps it under {} bytes, without ,=[]",
                    printable(socket_path_), sizeof(sockaddr_un::sun_path)));
  // The last process to leave may remove the file while this one waits for the lock. If so, open it again.
  do {
    file_ = FileDescriptor(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
    if (!file_ || !lock(F_OFD_SETLKW, Byte::setup, F_WRLCK)) throw_errno("cannot lock " + printable(lock_path_));
  } while (is_unlinked(file_));

  if (lock(F_OFD_SETLK, Byte::server, F_WRLCK, lcores)) {
    set_invitation(false);
    unlink(socket_path_.c_str());  // left by a server that was killed
  } else if (lock(F_OFD_SETLK, Byte::client, F_WRLCK, lcores)) {
    role_ = Byte::client;
  } else {
    throw std::runtime_error(fmt::format(
        "the link {0}:{1} already joins two processes; stop one, or choose another name with --link {0}:NAME", kind,
        name));
  }
  lock(F_OFD_SETLK, Byte::setup, F_UNLCK);
}

Rendezvous::~Rendezvous() {
  if (!lock(F_OFD_SETLKW, Byte::setup, F_WRLCK) || peer_present() || is_unlinked(file_)) return;
  unlink(socket_path_.c_str());
  unlink(lock_path_.c_str());
}

std::size_t Rendezvous::peer_lcores() const {
  struct flock range = byte_range(static_cast<off_t>(is_server() ? Byte::client : Byte::server), F_WRLCK);
  if (fcntl(file_.get(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) return 0;
  return std::min<std::size_t>(range.l_len, QpOwners::max_lcores);
}

// An invitation is the file's length, which can be set even on a full disk.
void Rendezvous::set_invitation(bool open) {
  if (ftruncate(file_.get(), open ? 1 : 0) != 0) throw_errno("cannot write " + printable(lock_path_));
}

bool Rendezvous::take_invitation() {
  if (lseek(file_.get(), 0, SEEK_END) <= 0) return false;
  set_invitation(false);
  return true;
}

bool Rendezvous::lock(int command, Byte byte, short type, std::size_t length) const {
  struct flock range = byte_range(static_cast<off_t>(byte), type, length);
  return TEMP_FAILURE_RETRY(fcntl(file_.get(), command, &range)) == 0;
}

}  // namespace uroce::dpdk

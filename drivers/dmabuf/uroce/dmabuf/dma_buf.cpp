#include "dma_buf.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <array>
#include <mutex>

namespace uroce {
namespace {

/// Where caches are not coherent, beginning an access discards what another thread has written and not yet flushed. The
/// lock goes by the inode, because a buffer may be imported more than once.
std::mutex& access_lock_of(ino_t inode) {
  static std::array<std::mutex, 64> locks;
  return locks[inode % locks.size()];
}

/// A write covers only part of the buffer, so the exporter must keep the rest.
std::uint64_t sync_direction(bool writes) { return writes ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ; }

const char* kind_of_file(mode_t mode) {
  if (S_ISREG(mode)) return "a regular file or a memfd";
  if (S_ISCHR(mode) || S_ISBLK(mode)) return "a device file";
  if (S_ISSOCK(mode)) return "a socket";
  return S_ISFIFO(mode) ? "a pipe" : "another kind of file";
}

[[noreturn]] void refuse_for_cpu(std::string_view action, int error) {
  throw std::system_error(
      EOPNOTSUPP, std::generic_category(),
      fmt::format("the dma-buf's exporter does not let the CPU {} it ({}), and uroce must read each payload for its "
                  "ICRC; export memory that the CPU can map",
                  action, std::generic_category().message(error)));
}

}  // namespace

DmaBuf::DmaBuf(int descriptor) : file_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  struct stat status{};
  struct statfs filesystem{};
  if (!file_ || fstat(file_.get(), &status) != 0 || fstatfs(file_.get(), &filesystem) != 0)
    throw_errno(fmt::format("cannot use descriptor {} as a dma-buf", descriptor));
  if (filesystem.f_type != DMA_BUF_MAGIC)
    throw std::system_error(EINVAL, std::generic_category(),
                            fmt::format("the descriptor is {}, not a dma-buf; export one from the device's driver, or "
                                        "from a memfd with /dev/udmabuf",
                                        kind_of_file(status.st_mode)));
  inode_ = status.st_ino;
  size_ = status.st_size;
  is_writable_ = (fcntl(file_.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
  try {
    mapping_ = std::make_unique<Mapping>(file_, size_, is_writable_);
  } catch (const std::system_error& refusal) {
    if (refusal.code().value() == ENOMEM) throw;
    refuse_for_cpu("map", refusal.code().value());
  }
  if (!DmaBuf::begin_cpu_access(false)) refuse_for_cpu("access", failure_);
  DmaBuf::end_cpu_access(false);
  if (failure_ != 0) refuse_for_cpu("access", failure_);
}

bool DmaBuf::begin_cpu_access(bool writes) {
  std::mutex& lock = access_lock_of(inode_);
  lock.lock();
  if (failure_ == 0 && sync(DMA_BUF_SYNC_START | sync_direction(writes))) return true;
  lock.unlock();
  return false;
}

void DmaBuf::end_cpu_access(bool writes) {
  sync(DMA_BUF_SYNC_END | sync_direction(writes));
  access_lock_of(inode_).unlock();
}

bool DmaBuf::sync(std::uint64_t flags) {
  dma_buf_sync request{flags};
  while (ioctl(file_.get(), DMA_BUF_IOCTL_SYNC, &request) != 0) {
    if (errno == EINTR || errno == EAGAIN) continue;
    failure_ = errno;
    return false;
  }
  return true;
}

}  // namespace uroce

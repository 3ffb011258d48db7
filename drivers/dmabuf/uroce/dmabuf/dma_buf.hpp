#pragma once

#include <atomic>
#include <optional>

#include <uroce/base/mapping.hpp>
#include <uroce/memory/device_memory.hpp>

namespace uroce {

/// A Linux dma-buf, mapped for the CPU. Each access lies between a pair of DMA_BUF_IOCTL_SYNC calls, and this process
/// makes one access to a buffer at a time.
class DmaBuf : public DeviceMemory {
 public:
  /// The caller keeps its descriptor, and may close it. Throws std::system_error, with EBADF if the descriptor is not
  /// open, EINVAL if it is not a dma-buf, and EOPNOTSUPP if the CPU cannot use the buffer.
  explicit DmaBuf(int descriptor);

  MutableBytes bytes() const override { return {mapping_->data(), size_}; }
  bool is_writable() const override { return is_writable_; }
  bool begin_cpu_access(bool writes) override;
  void end_cpu_access(bool writes) override;

  bool is_same_buffer(const DmaBuf& other) const { return inode_ == other.inode_; }
  /// The errno of a sync call that failed, or 0. After a failure every access is refused.
  int failure() const { return failure_; }

 private:
  bool sync(std::uint64_t flags);

  FileDescriptor file_;
  ino_t inode_ = 0;
  std::size_t size_ = 0;
  bool is_writable_ = false;
  std::unique_ptr<Mapping> mapping_;
  std::atomic<int> failure_ = 0;
};

}  // namespace uroce

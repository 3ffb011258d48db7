#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>

#include <uroce/base/file_descriptor.hpp>

namespace uroce {

/// The start of a file, shared with whoever else maps it.
class Mapping {
 public:
  Mapping(const FileDescriptor& file, std::size_t size, bool writable = true) : data_(nullptr, {size}) {
    void* mapped = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file.get(), 0);
    if (mapped == MAP_FAILED) throw_errno("cannot map shared memory");
    data_.reset(static_cast<std::uint8_t*>(mapped));
  }

  std::uint8_t* data() const { return data_.get(); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::uint8_t* data) const { munmap(data, size); }
  };

  std::unique_ptr<std::uint8_t, Unmap> data_;
};

}  // namespace uroce

#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

namespace uroce {

/// A regular file, because a pipe that stalls would stall the lcore. The constructor throws std::invalid_argument.
class SourceFile {
 public:
  explicit SourceFile(std::filesystem::path path);

  std::uint64_t size() const { return size_; }
  void read(MutableBytes into);

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace uroce

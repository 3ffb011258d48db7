#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

// Regular files only, because a pipe that stalls would stall the lcore. The constructors throw std::invalid_argument.
namespace uroce::cli {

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

/// Takes the place of its path only once it is whole, so that a failure leaves what was there.
class TargetFile : Pinned {
 public:
  explicit TargetFile(const std::filesystem::path& path);
  ~TargetFile();

  void write(Bytes bytes);
  /// For a library that must open the file itself.
  const std::string& partial_path() const { return partial_path_; }
  void commit();

 private:
  std::filesystem::path path_;
  std::string partial_path_;
  FileDescriptor file_;
};

}  // namespace uroce::cli

#pragma once

#include <filesystem>
#include <optional>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce {

/// The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);

/// The one way to write a file that a user has named. Constructing it only checks the path, so an old file stays until
/// there is something to put in its place. A descriptor that the process inherited is used as the shell opened it.
class OutputFile : Pinned {
 public:
  enum class Replace : std::uint8_t {
    /// At `commit`, so that a failure leaves the old file.
    when_whole,
    /// For a file that people read while it grows. Two processes cannot write the same one.
    at_first_write,
  };

  /// Throws std::invalid_argument if the path cannot be written.
  explicit OutputFile(std::filesystem::path path, Replace replace = Replace::when_whole);
  ~OutputFile();

  const std::filesystem::path& path() const { return path_; }
  /// Whether it is, or will be, a regular file, and not a pipe or a device.
  bool is_regular() const { return is_regular_; }
  /// Whether writing would replace a file that holds something.
  bool has_old_content() const { return has_old_content_; }

  // These throw std::system_error.
  /// The first call opens the file. A named pipe waits there for its reader.
  int descriptor();
  void write(Bytes bytes);
  /// Waits about a millisecond at most for a pipe or a terminal, and returns how much it has written.
  std::size_t write_some(Bytes bytes);
  void commit();

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  [[noreturn]] void fail() const;
  void inherit(int descriptor);
  FileDescriptor open_in_place() const;
  FileDescriptor create_partial();

  std::filesystem::path path_;
  /// With links followed, so that replacing the file keeps the links to it.
  std::filesystem::path target_;
  std::filesystem::path partial_;
  bool is_in_place_;
  bool is_regular_ = true;
  bool has_old_content_ = false;
  bool has_begun_ = false;
  FileDescriptor file_;
};

}  // namespace uroce

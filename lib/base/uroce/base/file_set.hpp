#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>

namespace uroce {

/// The files that one command reads and writes. It refuses an output that is also an input or another output, by
/// whatever link, mount or descriptor either was named. A device such as /dev/null may be named any number of times.
class FileSet {
 public:
  /// Starts with standard output and standard error.
  FileSet();

  // These throw std::invalid_argument, and ignore an empty path.
  /// `role` is like "the scenario". "-" is standard input.
  void add_input(const std::filesystem::path& path, const std::string& role);
  /// `origin` is like "--html". With `may_be_stdout`, the path may be /dev/stdout or /dev/stderr.
  void add_output(const std::filesystem::path& path, const std::string& origin, bool may_be_stdout = false);

 private:
  /// A device and an inode. For a file that does not exist yet, those of its folder, and its name.
  using Identity = std::tuple<std::uint64_t, std::uint64_t, std::string>;

  struct Output {
    std::filesystem::path path;
    std::string origin;
  };

  static std::optional<Identity> identity_of(const std::filesystem::path& path);
  [[noreturn]] static void refuse(const Output& output, const std::string& role);

  /// Each with its role.
  std::map<Identity, std::string> inputs_;
  std::map<Identity, std::string> standard_streams_;
  std::map<Identity, Output> outputs_;
};

}  // namespace uroce

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/mlx5/network_interface.hpp>

namespace uroce::doctor {

/// A file in memory, for a child process to write to.
class CapturedOutput {
 public:
  /// Throws std::system_error.
  CapturedOutput();

  int descriptor() const { return file_.get(); }
  /// The last `most` bytes.
  std::string text(std::size_t most = 1 << 20) const;

 private:
  FileDescriptor file_;
};

/// "exited with status 1", or "was killed by SIGSEGV", from a status of `waitpid`.
std::string describe_end(int status);

/// The machine and this process, as seen through the files under a root.
class System {
 public:
  explicit System(std::filesystem::path root) : root_(std::move(root)) {}

  /// `name` is relative: "sys/class/infiniband".
  std::filesystem::path path(const std::string& name) const { return root_ / name; }

  /// In this network namespace.
  std::optional<mlx5::NetworkInterface> interface(const std::string& name) const {
    return mlx5::find_interface(name, path("sys"));
  }

  bool has_capability(int number) const;
  /// How much memory this process may lock. Nothing if there is no limit.
  std::optional<std::uint64_t> lock_limit() const;
  /// This program's file, as a word for a shell.
  std::string program() const;

  /// The words that a system tool prints. Nothing if it is missing, fails or takes over five seconds.
  std::optional<std::vector<std::string>> ask(const std::string& tool, std::vector<std::string> arguments) const;

 private:
  std::vector<std::string> words_after(const std::string& file, std::string_view label) const;

  std::filesystem::path root_;
};

/// The release of the libmlx5 that DPDK would load: "44.0". Empty if there is none, or its file's name does not say.
std::string rdma_core_version();

std::vector<std::string> split_words(const std::string& text);
/// Quoted where a shell would read more into it. An interface's name may hold `;` or `$`.
std::string shell_word(const std::string& text);

}  // namespace uroce::doctor

#pragma once

#include <uroce/base/file_descriptor.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce::conformance {

/// A shell command of the user's, whose output is kept. At the end its input is closed, and it is terminated.
class UserCommand : Pinned {
 public:
  /// Each of `variables` is "NAME=VALUE".
  UserCommand(const std::string& command, const std::vector<std::string>& variables);
  ~UserCommand();

  /// Takes in what it has printed, without waiting.
  void poll();
  /// Empty while it runs. 0 is success.
  std::optional<int> status() const { return status_; }
  /// Its first mebibyte.
  const std::string& output() const { return output_; }
  /// What follows "ready" on the first whole line that starts so.
  std::optional<std::string> ready_line() const;

 private:
  FileDescriptor input_;
  FileDescriptor printed_;
  std::optional<ChildProcess> process_;
  std::optional<int> status_;
  std::string output_;
};

}  // namespace uroce::conformance

#include "file_set.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <stdexcept>

#include <uroce/base/output_file.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

namespace uroce {

FileSet::FileSet() {
  if (const auto output = identity_of("/proc/self/fd/1")) standard_streams_.emplace(*output, "also standard output");
  if (const auto error = identity_of("/proc/self/fd/2")) standard_streams_.emplace(*error, "also standard error");
}

void FileSet::add_input(const std::filesystem::path& path, const std::string& role) {
  if (const std::optional<int> stream = descriptor_named_by(path); stream == STDOUT_FILENO || stream == STDERR_FILENO)
    return;
  const std::optional<Identity> identity = identity_of(path == "-" ? "/proc/self/fd/0" : path);
  if (!identity || !std::get<std::string>(*identity).empty()) return;
  if (const auto output = outputs_.find(*identity); output != outputs_.end()) refuse(output->second, role);
  inputs_.emplace(*identity, role);
}

void FileSet::add_output(const std::filesystem::path& path, const std::string& origin, bool may_be_stdout) {
  const std::optional<Identity> identity = identity_of(path);
  if (!identity) return;
  const Output output{path, origin};
  if (const auto input = inputs_.find(*identity); input != inputs_.end()) refuse(output, input->second);
  if (const auto stream = standard_streams_.find(*identity);
      stream != standard_streams_.end() && !(may_be_stdout && descriptor_named_by(path)))
    refuse(output, stream->second);
  if (const auto [earlier, is_new] = outputs_.emplace(*identity, output); !is_new)
    refuse(output, "also the file of " + earlier->second.origin);
}

std::optional<FileSet::Identity> FileSet::identity_of(const std::filesystem::path& path) {
  if (path.empty()) return std::nullopt;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISCHR(status.st_mode)) return std::nullopt;
    return Identity{status.st_dev, status.st_ino, ""};
  }
  const std::filesystem::path target = resolved_path(path);
  if (stat(target.parent_path().c_str(), &status) != 0) return std::nullopt;
  return Identity{status.st_dev, status.st_ino, target.filename()};
}

void FileSet::refuse(const Output& output, const std::string& role) {
  throw std::invalid_argument(
      fmt::format("{}: {} is {}; name another file", output.origin, printable(output.path.native()), role));
}

}  // namespace uroce

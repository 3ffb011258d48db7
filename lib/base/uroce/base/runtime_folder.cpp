#include "runtime_folder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdlib>
#include <stdexcept>

#include "file_descriptor.hpp"
#include "text.hpp"

namespace uroce {

std::optional<std::filesystem::path> chosen_runtime_folder() {
  const char* chosen = std::getenv("UROCE_RUNTIME_DIR");
  if (chosen == nullptr || *chosen == '\0') return std::nullopt;
  return chosen;
}

std::filesystem::path runtime_folder() {
  std::filesystem::path folder = absolute(chosen_runtime_folder().value_or(fmt::format("/tmp/uroce-{}", geteuid())));
  const std::string shown = printable(folder.native());
  struct stat status{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0)
    throw_errno(fmt::format("cannot make {} for named links (UROCE_RUNTIME_DIR chooses another folder)", shown));
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw std::runtime_error(fmt::format(
        "{} must be a folder of your own with mode 0700; fix it, or set UROCE_RUNTIME_DIR to another", shown));
  return folder;
}

}  // namespace uroce

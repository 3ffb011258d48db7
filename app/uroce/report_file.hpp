#pragma once

#include <filesystem>
#include <functional>

#include "command.hpp"

namespace uroce::cli {

/// The file that an option such as --html names, if it was given. It is checked before a run, and written after it.
class ReportFile {
 public:
  /// Throws std::invalid_argument if it cannot be written.
  ReportFile(const Arguments& arguments, const std::string& option);

  /// Replaces the file whole or not at all. On failure it says why and returns false, since the result is still to be
  /// printed.
  bool write(const std::function<std::string()>& make_text) const;

  bool has_old_content() const { return has_old_content_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool has_old_content_;
};

}  // namespace uroce::cli

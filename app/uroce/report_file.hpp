#pragma once

#include <filesystem>
#include <functional>

#include "command.hpp"

namespace uroce::cli {

/// The file that an option such as --html names, if it was given. It is checked before a run, and written after it.
class ReportFile {
 public:
  /// Throws std::invalid_argument if it cannot be written.
  ReportFile(const Arguments& arguments, std::string option);

  /// Throws std::invalid_argument if `other` is the same file, by whatever name. `role` is like "the scenario".
  void refuse_if_it_is(const std::filesystem::path& other, std::string_view role) const;
  /// Replaces the file whole or not at all. On failure it says why and returns false, since the result is still to be
  /// printed.
  bool write(const std::function<std::string()>& make_text) const;

  bool exists() const { return std::filesystem::exists(path_); }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::string option_;
  std::filesystem::path path_;
};

}  // namespace uroce::cli

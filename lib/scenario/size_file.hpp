#pragma once

#include <filesystem>
#include <map>

#include <uroce/flows/sizes.hpp>

namespace uroce::scenario {

/// Reads rows of a size and its cumulative share, as people and spreadsheets save them. Throws std::invalid_argument,
/// which starts with "FILE:LINE: ".
flows::Sizes parse_size_file(std::string_view text, const std::string& file);

/// The size files of one scenario, each read once.
class SizeFiles {
 public:
  explicit SizeFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const flows::Sizes& read(std::string_view name);

 private:
  std::filesystem::path folder_;
  std::map<std::filesystem::path, flows::Sizes> read_;
};

}  // namespace uroce::scenario

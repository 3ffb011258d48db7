#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include <uroce/flows/sizes.hpp>

namespace uroce::scenario {

/// Reads rows of a size and its cumulative share, as people, spreadsheets and simulators save them. `unit` is the bytes
/// that a size of 1 stands for, if the user has said. Throws std::invalid_argument, which starts with "FILE:LINE: ".
flows::Sizes parse_size_file(std::string_view text, const std::string& file, std::optional<std::uint32_t> unit = {});

/// The size files of one scenario, each read once.
class SizeFiles {
 public:
  explicit SizeFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const flows::Sizes& read(std::string_view name, std::optional<std::uint32_t> unit);

 private:
  std::filesystem::path folder_;
  std::map<std::pair<std::filesystem::path, std::optional<std::uint32_t>>, flows::Sizes> read_;
};

}  // namespace uroce::scenario

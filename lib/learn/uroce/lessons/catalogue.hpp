#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace uroce::lessons {

/// A lesson's text: one of config/lessons, which are built into the program, or the user's own.
struct Source {
  /// Its place in the course, from 0.
  std::optional<std::size_t> number{};
  std::string name{};
  /// As errors name it.
  std::string file{};
  std::string text{};
  bool is_built_in = true;

  /// The word that selects this lesson on the command line.
  const std::string& argument() const { return is_built_in ? name : file; }
};

/// The lesson that `--exercise` uses when none is named.
inline constexpr std::string_view review_name = "review";

/// The numbered lessons, in order.
std::vector<Source> course();
/// By number, by name, or as a path. Throws std::invalid_argument.
Source find_lesson(std::string_view wanted);

}  // namespace uroce::lessons

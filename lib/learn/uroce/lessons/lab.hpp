#pragma once

#include <filesystem>

#include <uroce/lessons/text_template.hpp>

namespace uroce::lessons {

/// A small verbs program for a student to complete, and what its packets must show. They are in config/labs.
struct Lab {
  struct Goal {
    std::string text{};
    Selector selector{};
    std::uint64_t least = 1;
    std::uint64_t most = UINT64_MAX;
    std::string hint{};
  };

  struct Outcome {
    bool has_passed = true;
    /// The packets as a ladder, and the verdict on each goal, in whole lines.
    std::string text{};
  };

  /// The C source. The student's has gaps.
  std::string program(bool is_solved) const;
  /// The introduction, the commands and the goals. A paragraph that starts with four spaces is a command.
  std::vector<std::string> paragraphs() const;
  /// Writes NAME.c and its headers, unless they exist. Returns a line for each.
  std::string write_files(const std::filesystem::path& folder) const;
  Outcome judge(const std::string& capture, bool has_program_succeeded) const;

  std::string name{};
  std::string title{};
  std::vector<std::string> introduction{};
  std::vector<Goal> goals{};
};

std::vector<Lab> labs();
/// By name, or by number from 1. Throws std::invalid_argument.
Lab find_lab(std::string_view wanted);

}  // namespace uroce::lessons

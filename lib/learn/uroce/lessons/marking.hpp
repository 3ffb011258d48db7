#pragma once

#include <uroce/lessons/exercise.hpp>

namespace uroce::lessons {

struct Mark {
  const Answer* answer = nullptr;
  /// Empty if the student left it out.
  std::string given{};
  bool is_right = false;
  std::string explanation{};
};

/// What a sheet's "[lesson NAME, seed N]" says, if it has that line.
std::optional<std::pair<std::string, std::uint64_t>> sheet_origin(std::string_view sheet);
/// Reads each "NAME = VALUE" line of a student's sheet.
std::vector<Mark> mark(const Exercise& exercise, std::string_view sheet, const RunLimits& limits = {});
std::string marks_text(std::span<const Mark> marks);

/// An exercise for each name in a list. Each seed comes from the name and a secret.
class Class {
 public:
  /// Throws std::invalid_argument.
  Class(Source source, LessonOptions options, const std::string& names_file, const std::string& secret_file);

  /// Writes each student's files, and no key. Returns the names of the sheets.
  std::vector<std::string> write_exercises(const std::filesystem::path& folder, const FileSet& files) const;
  /// A row of CSV for each student, from the sheets in the folder.
  std::string mark_all(const std::filesystem::path& folder) const;

 private:
  std::unique_ptr<Exercise> exercise_of(const std::string& name, const std::filesystem::path& folder) const;

  Source source_;
  LessonOptions options_;
  std::vector<std::string> names_;
  std::string secret_;
};

}  // namespace uroce::lessons

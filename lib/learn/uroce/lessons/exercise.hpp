#pragma once

#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

struct Answer {
  const Question* question = nullptr;
  Fact value{};
  /// The numbers of the frames that the answer comes from.
  std::vector<std::uint64_t> frames{};
};

struct ExercisePaths {
  /// The questions and the answer key go beside the capture.
  explicit ExercisePaths(std::string capture_path);

  std::string capture;
  std::string sheet;
  std::string key;
};

struct Exercise {
  /// Leaves out the questions about a frame that this capture does not have.
  Exercise(const Lesson& lesson, const Transcript& transcript, std::string_view capture_name);

  std::vector<Answer> answers;
  /// The names of the questions that have no answer.
  std::vector<std::string> left_out;
  std::string sheet;
  std::string key;
};

/// Runs the lesson, and writes all three files or none. Throws std::invalid_argument if no question has an answer.
Exercise write_exercise(const Lesson& lesson, const ExercisePaths& paths);

}  // namespace uroce::lessons

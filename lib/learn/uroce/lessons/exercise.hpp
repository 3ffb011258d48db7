#pragma once

#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

struct Answer {
  const Question* question = nullptr;
  Fact value{};
  /// Those that it comes from.
  std::vector<std::uint64_t> frames{};
};

struct ExercisePaths {
  std::string capture;
  std::string sheet;
  std::string key;
};

struct Exercise {
  /// Leaves out the questions about a frame that this capture does not have.
  Exercise(const Lesson& lesson, const Transcript& transcript, std::string_view capture_name);

  std::vector<Answer> answers;
  std::string sheet;
  std::string key;
};

}  // namespace uroce::lessons

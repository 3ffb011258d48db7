#pragma once

#include <span>

#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

/// Adds the lesson's remarks to the events that they fit. In long steps it hides what only repeats, unless `shows_all`.
void narrate(const Lesson& lesson, bool shows_all, Transcript& transcript);

/// An event that is shown, or else a line in place of several that are not.
struct Row {
  const Event* event = nullptr;
  std::string omission{};
};
std::vector<Row> rows_of(const StepRecord& record);

/// "server discards it: ...", if it did, and then the remarks.
std::vector<std::string> comments_on(const Event& event);

}  // namespace uroce::lessons

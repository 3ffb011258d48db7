#pragma once

#include <uroce/lessons/catalogue.hpp>
#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

/// The list of lessons, in whole lines.
std::string course_text();

/// A lesson that has run and been narrated, for a terminal or a browser.
struct Presentation {
  /// Whole lines.
  std::string text() const;
  std::string page() const;

  const Source& source;
  const Lesson& lesson;
  const Transcript& transcript;
};

}  // namespace uroce::lessons

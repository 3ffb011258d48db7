#pragma once

#include <uroce/json/json.hpp>
#include <uroce/ladder/ladder_page.hpp>
#include <uroce/lessons/catalogue.hpp>
#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

/// In quotes, where a shell needs them.
std::string shell_word(std::string_view text);
/// Wrapped, except those that start with four spaces.
std::string paragraphs_text(const std::vector<std::string>& paragraphs);
/// The list of lessons, in whole lines.
std::string course_text();

/// A lesson that has run and been narrated, for a terminal or a browser.
struct Presentation {
  /// Whole lines.
  std::string text() const;
  std::string page(const std::vector<ladder::PageLink>& links = {}) const;
  Json charts_json() const;

  const Source& source;
  const Lesson& lesson;
  const Transcript& transcript;
};

}  // namespace uroce::lessons

// Any bytes, as a lesson's file.
#include <uroce/base/text.hpp>
#include <uroce/lessons/marking.hpp>
#include <uroce/lessons/narration.hpp>
#include <uroce/lessons/presentation.hpp>
#include <uroce/lessons/run.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void check_lesson(const lessons::Source& source) try {
  const lessons::Lesson lesson = lessons::parse_lesson(
      source.text, source.file, {.seed = source.text.size(), .exercise = source.text.size() % 2 == 0});
  lessons::Transcript transcript = lessons::run_lesson(lesson, {.events = 300, .polls = 5000});
  lessons::narrate(lesson, false, transcript);
  std::string text = lessons::Presentation{source, lesson, transcript}.text();
  if (transcript.error.empty() && !lesson.questions.empty() && source.text.size() % 2 == 0) {
    const lessons::RunLimits limits{.events = 300, .polls = 5000};
    const lessons::Exercise exercise(source, {.seed = source.text.size(), .exercise = true},
                                     lessons::ExercisePaths("f.pcap"), "", limits);
    // The lesson's own text stands for a student's sheet.
    text += exercise.sheet + exercise.key + lessons::marks_text(lessons::mark(exercise, source.text, limits));
  }
  for (const std::string_view line : split(text, '\n')) require(line == printable(line), "a lesson is plain text");
} catch (const std::invalid_argument& error) {
  require(std::string_view(error.what()).starts_with("f.toml:"), "an error says where it is");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::fuzz::check_lesson(
      {.file = "f.toml", .text = {reinterpret_cast<const char*>(data), size}, .is_built_in = false});
  return 0;
}

#include <fmt/format.h>

#include <uroce/lessons/exercise.hpp>
#include <uroce/lessons/json_output.hpp>
#include <uroce/lessons/narration.hpp>
#include <uroce/lessons/presentation.hpp>
#include <uroce/lessons/run.hpp>
#include <uroce/pcap/capture_writer.hpp>
#include <uroce/settings/parsers.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "report_file.hpp"

namespace uroce::cli {
namespace {

using lessons::Lesson;
using lessons::Source;
using lessons::Transcript;

int list_lessons(const Arguments& arguments) {
  for (const char* option : {"--set", "--capture", "--html", "--source", "--all", "--seed"})
    if (arguments.has(option))
      throw std::invalid_argument(
          fmt::format("{} needs a lesson, as in `uroce learn 1`; `uroce learn` lists them", option));
  if (arguments.json())
    print_json(lessons::course_json());
  else
    print_text(lessons::course_text());
  return 0;
}

int run_lesson(const Arguments& arguments, const Source& source, const Lesson& lesson) {
  const ReportFile page(arguments, "--html");
  std::optional<CaptureWriter> capture;
  if (arguments.has("--capture"))
    capture.emplace(arguments.text("--capture"), Duration{}, OutputFile::Replace::when_whole);

  Transcript transcript = lessons::run_lesson(lesson);
  lessons::narrate(lesson, arguments.has("--all"), transcript);
  if (capture) {
    lessons::write_capture(transcript, *capture);
    capture->commit();
  }
  const lessons::Presentation presentation{source, lesson, transcript};
  const bool has_written_page = page.write([&] { return presentation.page(); });
  if (arguments.json())
    print_json(lessons::run_json(presentation));
  else
    print_text(presentation.text());
  flush_output();
  if (!transcript.error.empty()) print_note(transcript.error);
  return transcript.error.empty() && has_written_page ? 0 : 1;
}

int write_exercise(const Arguments& arguments, const Source& source, const Lesson& lesson, FileSet files) {
  if (arguments.has("--html") || arguments.has("--all"))
    throw std::invalid_argument("an exercise is a capture and two text files; leave out --html and --all");
  if (lesson.questions.empty()) throw std::invalid_argument(printable(source.file) + " has no [[question]]; add one");
  const lessons::ExercisePaths paths(arguments.text("--capture", fmt::format("{}-{}.pcap", source.name, lesson.seed)));
  if (!arguments.has("--capture")) files.add_output(paths.capture, "the exercise's capture");
  files.add_output(paths.sheet, "the exercise's questions");
  files.add_output(paths.key, "the exercise's answers");

  const lessons::Exercise exercise = lessons::write_exercise(lesson, paths);
  for (const std::string& name : exercise.left_out)
    print_note(fmt::format("left out the question \"{}\": this run has no frame that answers it", name));
  if (arguments.json())
    print_json(lessons::exercise_json(source, lesson, exercise, paths));
  else
    print_line(fmt::format("For the student: {} and {}\nThe answer key:  {}", printable(paths.capture),
                           printable(paths.sheet), printable(paths.key)));
  return 0;
}

int learn(const Arguments& arguments) {
  const bool is_exercise = arguments.has("--exercise");
  if (!arguments.has("LESSON") && !is_exercise) return list_lessons(arguments);
  const Source source = lessons::find_lesson(arguments.text("LESSON", std::string(lessons::review_name)));
  if (arguments.has("--source")) {
    print_text(arguments.json() ? json_text({{"ok", true}, {"source", source.text}}) + '\n' : source.text);
    return 0;
  }
  const Lesson lesson = lessons::parse_lesson(source.text, source.file,
                                              {.assignments = arguments.all("--set"),
                                               .seed = arguments.parsed("--seed", parse_integer).value_or(1),
                                               .exercise = is_exercise});
  FileSet files = arguments.files();
  if (!source.is_built_in) files.add_input(source.file, "the lesson");
  return is_exercise ? write_exercise(arguments, source, lesson, files) : run_lesson(arguments, source, lesson);
}

}  // namespace

Command learn_command() {
  return {.name = "learn",
          .help = "Run a lesson on the real engine in virtual time, narrated packet by packet",
          .options = {{"--set", "NAME=VALUE", "Change one of the lesson's settings", true},
                      file_option("--capture", FileUse::output(), "Save its frames as a pcap file"),
                      file_option("--html", FileUse::output_or_stdout(), "Also write it as a page"),
                      {"--all", "", "Show the frames that only repeat earlier ones too"},
                      {"--source", "", "Print the lesson's file, to edit and run as your own"},
                      {"--exercise", "",
                       "Write a capture, questions on it, and an answer key. With no LESSON, on several topics"},
                      {"--seed", "N", "Each seed gives another exercise, and always the same one (1)"}},
          .positionals = {{"LESSON", "A number, a name, or a .toml file. With none, the lessons are listed", false}},
          .run = learn};
}

}  // namespace uroce::cli

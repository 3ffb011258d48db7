#include <fmt/format.h>

#include <uroce/lessons/exercise.hpp>
#include <uroce/lessons/json_output.hpp>
#include <uroce/lessons/lab.hpp>
#include <uroce/lessons/narration.hpp>
#include <uroce/lessons/presentation.hpp>
#include <uroce/lessons/run.hpp>
#include <uroce/lessons/site.hpp>
#include <uroce/pcap/capture_writer.hpp>
#include <uroce/settings/parsers.hpp>
#include <uroce/settings/table_reader.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "report_file.hpp"

namespace uroce::cli {
namespace {

using lessons::Lesson;
using lessons::Source;
using lessons::Transcript;

int list_lessons(const Arguments& arguments) {
  for (const char* option : {"--set", "--capture", "--source", "--all", "--seed"})
    if (arguments.has(option))
      throw std::invalid_argument(
          fmt::format("{} needs a lesson, as in `uroce learn 1`; `uroce learn` lists them", option));
  if (arguments.has("--html")) {
    const std::string index = lessons::write_site(arguments.text("--html"));
    arguments.json() ? print_json({{"ok", true}, {"index", index}}) : print_line("Open " + printable(index));
  } else if (arguments.json())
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

int write_exercise(const Arguments& arguments, const Source& source, const lessons::LessonOptions& options,
                   FileSet files) {
  const lessons::ExercisePaths paths(arguments.text("--capture", fmt::format("{}-{}.pcap", source.name, options.seed)));
  if (!arguments.has("--capture")) files.add_output(paths.capture, "the exercise's capture");
  const lessons::Exercise exercise(source, options, paths);
  exercise.write(files, true);
  for (const std::string& name : exercise.left_out)
    print_note(fmt::format("left out the question \"{}\": this run has no frame that answers it", name));
  if (arguments.json())
    print_json(lessons::exercise_json(exercise));
  else
    print_line(fmt::format("For the student: {}, and the captures that it names\nThe answer key:  {}",
                           printable(paths.sheet), printable(paths.key)));
  return 0;
}

int check_answers(const Arguments& arguments, lessons::LessonOptions options) {
  const std::string sheet = settings::read_text(arguments.text("--check"));
  const auto origin = lessons::sheet_origin(sheet);
  if (!origin && !arguments.has("--seed"))
    throw std::invalid_argument(
        "--check: the file does not name its lesson and seed; give LESSON and --seed, or for a class --students");
  if (origin && !arguments.has("--seed")) options.seed = origin->second;
  // A sheet may name only a built-in lesson, and never a file.
  const bool names_lesson = origin && origin->first.find_first_of("/.") == std::string::npos;
  const Source source =
      lessons::find_lesson(arguments.text("LESSON", names_lesson ? origin->first : std::string(lessons::review_name)));
  const lessons::Exercise exercise(source, options, lessons::ExercisePaths("exercise.pcap"));
  const std::vector<lessons::Mark> marks = lessons::mark(exercise, sheet);
  arguments.json() ? print_json(lessons::marks_json(marks)) : print_text(lessons::marks_text(marks));
  return std::ranges::all_of(marks, &lessons::Mark::is_right) ? 0 : 1;
}

int serve_class(const Arguments& arguments, const Source& source, const lessons::LessonOptions& options,
                const FileSet& files) {
  if (!arguments.has("--secret") || arguments.has("--seed") || arguments.has("--check") == arguments.has("--folder"))
    throw std::invalid_argument(
        "--students needs --secret in place of --seed, and either --exercise --folder or --check");
  const lessons::Class students(source, options, arguments.text("--students"), arguments.text("--secret"));
  if (arguments.has("--check")) {
    const std::string csv = students.mark_all(arguments.text("--check"));
    arguments.json() ? print_json({{"ok", true}, {"csv", csv}}) : print_text(csv);
    return 0;
  }
  const std::vector<std::string> sheets = students.write_exercises(arguments.text("--folder"), files);
  if (arguments.json())
    print_json({{"ok", true}, {"questions", sheets}});
  else
    print_line(fmt::format("Wrote {} to {}. It has no answers.", counted(sheets.size(), "exercise"),
                           printable(arguments.text("--folder"))));
  return 0;
}

int begin_lab(const Arguments& arguments, const lessons::Lab& lab) {
  const bool shows_solution = arguments.has("--source");
  const std::string text = shows_solution
                               ? lab.program(true)
                               : fmt::format("Lab: {}\n{}\n{}", lab.title, lessons::paragraphs_text(lab.paragraphs()),
                                             lab.write_files(arguments.text("--folder", ".")));
  arguments.json() ? print_json({{"ok", true}, {shows_solution ? "source" : "text", text}}) : print_text(text);
  return 0;
}

int learn(const Arguments& arguments) {
  if (const std::optional<lessons::Lab> lab = arguments.parsed("--lab", lessons::find_lab))
    return begin_lab(arguments, *lab);
  const bool is_exercise = arguments.has("--exercise") || arguments.has("--check") || arguments.has("--students");
  if (!arguments.has("--students") && (arguments.has("--secret") || arguments.has("--folder")))
    throw std::invalid_argument("--secret and --folder are for a class; add --students");
  if (!arguments.has("LESSON") && !is_exercise) return list_lessons(arguments);
  if (is_exercise && (arguments.has("--html") || arguments.has("--all")))
    throw std::invalid_argument("an exercise is captures and text files; leave out --html and --all");
  const lessons::LessonOptions options{.assignments = arguments.all("--set"),
                                       .seed = arguments.parsed("--seed", parse_integer).value_or(1),
                                       .exercise = is_exercise};
  if (arguments.has("--check") && !arguments.has("--students")) return check_answers(arguments, options);
  const Source source = lessons::find_lesson(arguments.text("LESSON", std::string(lessons::review_name)));
  if (arguments.has("--source")) {
    print_text(arguments.json() ? json_text({{"ok", true}, {"source", source.text}}) + '\n' : source.text);
    return 0;
  }
  FileSet files = arguments.files();
  if (!source.is_built_in) files.add_input(source.file, "the lesson");
  if (arguments.has("--students")) return serve_class(arguments, source, options, files);
  return is_exercise ? write_exercise(arguments, source, options, files)
                     : run_lesson(arguments, source, lessons::parse_lesson(source.text, source.file, options));
}

}  // namespace

Command learn_command() {
  return {.name = "learn",
          .help = "Run a lesson on the real engine in virtual time, narrated packet by packet",
          .options = {{"--set", "NAME=VALUE", "Change one of the lesson's settings", true},
                      file_option("--capture", FileUse::output(), "Save its frames as a pcap file"),
                      file_option("--html", FileUse::output_or_stdout(),
                                  "Also write it as a page. With no LESSON: a folder for the whole course"),
                      {"--all", "", "Show the frames that only repeat earlier ones too"},
                      {"--source", "", "Print the lesson's file, to edit and run as your own; or a lab's solution"},
                      {"--exercise", "",
                       "Write a capture, questions on it, and an answer key. With no LESSON, on several topics"},
                      {"--seed", "N", "Each seed gives another exercise, and always the same one (1)"},
                      {"--check", "FILE",
                       "Mark the answers in an exercise's sheet. With --students: a folder of them, as CSV"},
                      file_option("--students", FileUse::input("the list of students"),
                                  "A name on each line; each gets an exercise of their own"),
                      file_option("--secret", FileUse::input("the secret"), "What the students' seeds are made from"),
                      {"--lab", "NAME", "Write a small verbs program for you to complete"},
                      {"--folder", "FOLDER", "Where a class's exercises or a lab's files go"}},
          .positionals = {{"LESSON", "A number, a name, or a .toml file. With none, the lessons are listed", false}},
          .run = learn};
}

}  // namespace uroce::cli

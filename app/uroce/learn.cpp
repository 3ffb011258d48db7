#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/lessons/exercise.hpp>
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
  JsonObject object{{"ok", true}};
  std::string text;
  for (const Source& source : lessons::course()) {
    const Lesson lesson = lessons::parse_lesson(source.text, source.file);
    const std::string at = fmt::format("lessons/{}/", source.number - 1);
    object.insert(object.end(), {{at + "number", source.number},
                                 {at + "name", source.name},
                                 {at + "title", lesson.title},
                                 {at + "summary", lesson.summary}});
    text += fmt::format("{:>2}  {:<11} {}\n", source.number, source.name, lesson.summary);
  }
  print_line(arguments.json() ? json_line(object)
                              : text + "\nStart with `uroce learn 1`. Add `--html FILE` to read a lesson as a page.");
  return 0;
}

JsonObject facts_object(const std::string& at, const lessons::Facts& facts) {
  JsonObject object;
  for (const auto& [name, fact] : facts) {
    object.push_back({at + std::string(name), fact.text});
    if (fact.number) object.back().value = *fact.number;
    if (fact.is_flag) object.back().value = fact.number == 1U;
  }
  return object;
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), json_string);
  return '[' + joined(quoted, ",") + ']';
}

/// Adds a member that is JSON already, which spares a long list a lookup for each of its values.
std::string with_member(std::string object, std::string_view key, std::string_view json) {
  object.pop_back();
  return fmt::format(R"({},"{}":{}}})", object, key, json);
}

std::string step_json(const lessons::Scene& scene) {
  std::vector<std::string> events;
  for (const lessons::Entry& entry : scene.entries) {
    JsonObject event = facts_object("", entry.facts);
    event.push_back({"text", entry.text});
    events.push_back(with_member(json_line(event), "remarks", json_strings(lessons::comments_on(entry))));
  }
  JsonObject step = facts_object("totals/", scene.totals);
  step.insert(step.begin(), {"text", scene.is_set_up ? "The hosts connect." : scene.text});
  return with_member(with_member(json_line(step), "remarks", json_strings(scene.remarks)), "events",
                     '[' + joined(events, ",") + ']');
}

JsonObject run_object(const Source& source, const Lesson& lesson, const Transcript& transcript) {
  JsonObject object{{"ok", transcript.error.empty()},
                    {"lesson", source.name},
                    {"title", lesson.title},
                    {"simulated", true},
                    {"seed", lesson.seed}};
  if (!transcript.error.empty()) object.push_back({"error", transcript.error});
  for (const lessons::Setting& setting : lesson.settings) object.push_back({"settings/" + setting.name, setting.value});
  return object;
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
  if (arguments.json()) {
    std::vector<std::string> steps(transcript.scenes.size());
    std::ranges::transform(transcript.scenes, steps.begin(), step_json);
    print_line(with_member(json_line(run_object(source, lesson, transcript)), "steps", '[' + joined(steps, ",") + ']'));
  } else {
    print_text(presentation.text());
  }
  flush_output();
  if (!transcript.error.empty()) print_note(transcript.error);
  return transcript.error.empty() && has_written_page ? 0 : 1;
}

int write_exercise(const Arguments& arguments, const Source& source, const Lesson& lesson, FileSet files) {
  if (arguments.has("--html") || arguments.has("--all"))
    throw std::invalid_argument("an exercise is a capture and two text files; leave out --html and --all");
  if (lesson.questions.empty()) throw std::invalid_argument(printable(source.file) + " has no [[question]]; add one");
  std::filesystem::path capture_path = arguments.text("--capture", fmt::format("{}-{}.pcap", source.name, lesson.seed));
  const std::string stem = std::filesystem::path(capture_path).replace_extension();
  const std::string sheet_path = stem + "-questions.txt";
  const std::string key_path = stem + "-answers.txt";
  if (!arguments.has("--capture")) files.add_output(capture_path, "the exercise's capture");
  files.add_output(sheet_path, "the exercise's questions");
  files.add_output(key_path, "the exercise's answers");
  CaptureWriter capture(capture_path, {}, OutputFile::Replace::when_whole);
  OutputFile sheet(sheet_path);
  OutputFile key(key_path);

  const Transcript transcript = lessons::run_lesson(lesson);
  if (!transcript.error.empty()) throw std::runtime_error(transcript.error);
  const lessons::Exercise exercise(lesson, transcript, capture_path.filename().native());
  if (exercise.answers.empty())
    throw std::invalid_argument(R"(no question is about a frame of this run; check their "on" and "when")");
  for (const lessons::Question& question : lesson.questions)
    if (std::ranges::count(exercise.answers, &question, &lessons::Answer::question) == 0)
      print_note(fmt::format("left out the question \"{}\": this run has no frame that answers it", question.name));
  lessons::write_capture(transcript, capture);
  sheet.write(bytes_of(exercise.sheet));
  key.write(bytes_of(exercise.key));
  capture.commit();
  sheet.commit();
  key.commit();

  JsonObject object = run_object(source, lesson, transcript);
  object.insert(object.end(),
                {{"capture", capture_path.native()}, {"questions", sheet_path}, {"answer_key", key_path}});
  for (const lessons::Answer& answer : exercise.answers)
    std::ranges::move(facts_object("answers/", {{answer.question->name, answer.value}}), std::back_inserter(object));
  print_line(arguments.json()
                 ? json_line(object)
                 : fmt::format("For the student: {} and {}\nThe answer key:  {}", printable(capture_path.native()),
                               printable(sheet_path), printable(key_path)));
  return 0;
}

int learn(const Arguments& arguments) {
  const bool is_exercise = arguments.has("--exercise");
  if (!arguments.has("LESSON") && !is_exercise) return list_lessons(arguments);
  const Source source = lessons::find_lesson(arguments.text("LESSON", std::string(lessons::review_name)));
  if (arguments.has("--source")) {
    print_text(arguments.json() ? json_line({{"ok", true}, {"source", source.text}}) + '\n' : source.text);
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

#include "exercise.hpp"

#include <fmt/format.h>

#include <deque>
#include <random>

#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/craft/alteration.hpp>
#include <uroce/inspect/dissection.hpp>

#include "presentation.hpp"

namespace uroce::lessons {
namespace {

using Measure = Question::Measure;

constexpr std::size_t max_frames_cited = 12;
constexpr std::size_t frames_before_a_prediction = 10;

std::vector<const Facts*> frames_for(const Question& question, const Transcript& transcript) {
  std::vector<const Facts*> found;
  for (const StepRecord& record : transcript.steps)
    for (const Event& event : record.events)
      if (event.is_frame() && question.selector.matches(event.facts) &&
          (question.fact.empty() || event.facts.contains(question.fact)))
        found.push_back(&event.facts);
  return found;
}

std::optional<Answer> look_up(const Question& question, const Transcript& transcript) {
  std::vector<const Facts*> found = frames_for(question, transcript);
  const auto amount = [&](const Facts* facts) { return number_of(*facts, question.fact); };
  Answer answer{&question};
  if (question.measure == Measure::count) {
    answer.value = decimal(found.size());
  } else if (question.measure == Measure::sum) {
    std::uint64_t sum = 0;
    for (const Facts* facts : found) sum += amount(facts);
    answer.value = decimal(sum);
  } else {
    if (found.empty()) return std::nullopt;
    const Facts* chosen = question.measure == Measure::first ? found.front() : found.back();
    if (question.measure == Measure::max) chosen = std::ranges::max(found, {}, amount);
    answer.value = chosen->find(question.fact)->second;
    found = {chosen};
  }
  for (const Facts* facts : found) answer.frames.push_back(number_of(*facts, "frame"));
  return answer;
}

}  // namespace

std::string answer_text(const Answer& answer) {
  std::string text = "Answer: " + answer.value.text;
  if (answer.value.text.starts_with("0x")) text += fmt::format(", which is {}", answer.value.number.value_or(0));
  if (!answer.change.empty()) text += ", which was given " + answer.change;
  const std::span<const std::uint64_t> frames = answer.frames;
  if (frames.empty()) return text;
  return fmt::format("{} (frame{} {}{})", text, frames.size() == 1 ? "" : "s",
                     joined(frames.first(std::min(frames.size(), max_frames_cited))),
                     frames.size() > max_frames_cited ? ", ..." : "");
}

ExercisePaths::ExercisePaths(std::string capture_path)
    : capture(std::move(capture_path)),
      stem(std::filesystem::path(capture).replace_extension()),
      sheet(stem + "-questions.txt"),
      key(stem + "-answers.txt") {}

std::string ExercisePaths::broken(const Question& question) const { return stem + '-' + question.name + ".pcap"; }

Exercise::Exercise(Source from, LessonOptions with, ExercisePaths at, const std::string& student,
                   const RunLimits& limits)
    : source(std::move(from)),
      options(std::move(with)),
      paths(std::move(at)),
      lesson(parse_lesson(source.text, source.file, options)),
      transcript(run_lesson(lesson, limits)),
      limits_(limits) {
  if (lesson.questions.empty())
    throw std::invalid_argument(printable(source.file) + ":1: it has no [[question]]; add one");
  if (!transcript.error.empty()) throw std::runtime_error(transcript.error);
  const std::string capture = printable(std::filesystem::path(paths.capture).filename().native());
  sheet =
      fmt::format("Exercise: {}\n\n", lesson.title) +
      wrapped(fmt::format("{} is a capture of simulated traffic, taken as frames leave the switch: {}. Read it with "
                          "Wireshark, or with `uroce decode`. Frames count from 1. Write each answer after its =, {}",
                          capture, transcript.host_addresses,
                          student.empty() ? "and have this file marked by `uroce learn --check FILE`."
                                          : "and hand this file in under the same name."));
  sheet += student.empty() ? fmt::format("\n[lesson {}, seed {}]\n", printable(source.name), lesson.seed)
                           : fmt::format("\n[for {}]\n", printable(student));
  key = fmt::format("Answer key: {}\n\n", lesson.title) +
        wrapped(fmt::format("For {}, which seed {} gives. The traffic is simulated.", capture, lesson.seed));
  for (std::uint64_t serial = 0; const Question& question : lesson.questions) {
    std::optional<Answer> answer = answer_to(question, ++serial);
    if (!answer) {
      left_out.push_back(question.name);
      continue;
    }
    const std::string asked =
        '\n' + wrapped(question.text, fmt::format("{:2}. ", answers.size() + 1)) + answer->material;
    sheet += fmt::format("{}    {} = \n", asked, question.name);
    key += asked + wrapped(answer_text(*answer), "    ");
    if (!question.why.empty()) key += wrapped(question.why, "    ");
    answers.push_back(std::move(*answer));
  }
  if (answers.empty())
    throw std::invalid_argument(printable(source.file) +
                                R"(:1: no question is about a frame of this run; check their "on" and "when")");
}

std::optional<Answer> Exercise::answer_to(const Question& question, std::uint64_t serial) const {
  if (question.measure == Measure::settings) {
    std::string command = "      uroce learn " + shell_word(source.argument());
    for (const std::string& setting : fixed_settings(question)) command += " --set " + shell_word(setting);
    return Answer{&question, word(joined(question.example, " ")), {}, command + " --set ...\n"};
  }
  if (question.measure < Measure::predict) return look_up(question, transcript);
  // These two are about a run of their own, so that the exercise's capture does not give them away.
  LessonOptions others = options;
  others.seed = std::mt19937_64(options.seed + (serial << 32))();
  Transcript other = run_lesson(parse_lesson(source.text, source.file, others), limits_);
  return question.measure == Measure::predict ? predict(question, other)
                                              : break_a_frame(question, std::move(other), others.seed);
}

std::optional<Answer> Exercise::predict(const Question& question, const Transcript& other) {
  const std::vector<const Facts*> found = frames_for(question, other);
  if (found.empty()) return std::nullopt;
  Answer answer{&question, found.front()->find(question.fact)->second};
  const std::uint64_t frame = number_of(*found.front(), "frame");
  for (const StepRecord& record : other.steps)
    for (const Event& event : record.events)
      if (const std::uint64_t number = number_of(event.facts, "frame");
          event.is_frame() && !record.is_set_up && number < frame && number + frames_before_a_prediction >= frame)
        answer.material +=
            fmt::format("      {} > {}: {}{}\n", text_of(event.facts, "from"), text_of(event.facts, "to"), event.text,
                        number_of(event.facts, "lost") != 0 ? "  [LOST]" : "");
  return answer;
}

std::optional<Answer> Exercise::break_a_frame(const Question& question, Transcript other, std::uint64_t draw) const {
  const std::vector<const Facts*> found = frames_for(question, other);
  if (found.empty()) return std::nullopt;
  const Facts* const chosen = found[draw % found.size()];
  const std::string& change = question.changes[(draw >> 32) % question.changes.size()];
  Answer answer{&question, decimal(number_of(*chosen, "frame"))};
  for (StepRecord& record : other.steps)
    for (Event& event : record.events) try {
        if (&event.facts != chosen) continue;
        craft::Alteration alteration(craft::Assignment::parse_all({change}));
        std::vector<std::uint8_t> altered = alteration.apply({event.frame, event.frame.size()});
        alteration.require_all_used();
        if (altered == std::exchange(event.frame, altered)) return std::nullopt;
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: \"changes\": {}", question.origin, error.what()));
      }
  answer.material = fmt::format("      The capture is {}.\n",
                                printable(std::filesystem::path(paths.broken(question)).filename().native()));
  answer.change = change;
  answer.broken = std::move(other);
  return answer;
}

std::vector<std::string> Exercise::fixed_settings(const Question& question) const {
  std::vector<std::string> fixed;
  for (const Setting& setting : lesson.settings)
    if (!question.lets_choose(setting.name)) fixed.push_back(setting.name + '=' + setting.value);
  return fixed;
}

Lesson Exercise::lesson_with(const Question& question, const std::vector<std::string>& chosen) const {
  std::vector<std::string> assignments = fixed_settings(question);
  for (const std::string& assignment : chosen) {
    if (!question.lets_choose(to_lower(assignment.substr(0, assignment.find('=')))))
      throw std::invalid_argument(
          fmt::format("\"{}\" is not NAME=VALUE for a setting that you may choose", printable(assignment)));
    assignments.push_back(assignment);
  }
  return parse_lesson(source.text, source.file, {.assignments = std::move(assignments)});
}

void Exercise::write(FileSet files, bool with_key) const {
  std::deque<CaptureWriter> captures;
  std::deque<OutputFile> texts;
  write_capture(transcript, captures.emplace_back(paths.capture, Duration{}, OutputFile::Replace::when_whole));
  for (const Answer& answer : answers) {
    if (!answer.broken) continue;
    files.add_output(paths.broken(*answer.question), "the exercise's broken capture");
    write_capture(*answer.broken,
                  captures.emplace_back(paths.broken(*answer.question), Duration{}, OutputFile::Replace::when_whole));
  }
  files.add_output(paths.sheet, "the exercise's questions");
  texts.emplace_back(paths.sheet).write(bytes_of(sheet));
  if (with_key) {
    files.add_output(paths.key, "the exercise's answers");
    texts.emplace_back(paths.key).write(bytes_of(key));
  }
  for (CaptureWriter& capture : captures) capture.commit();
  for (OutputFile& text : texts) text.commit();
}

}  // namespace uroce::lessons

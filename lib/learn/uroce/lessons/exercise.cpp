#include "exercise.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>

#include "run.hpp"

namespace uroce::lessons {
namespace {

using Measure = Question::Measure;

constexpr std::size_t max_frames_cited = 12;

std::vector<const Facts*> frames_for(const Question& question, const Transcript& transcript) {
  std::vector<const Facts*> found;
  for (const StepRecord& record : transcript.steps)
    for (const Event& event : record.events)
      if (event.is_frame() && question.selector.matches(event.facts) &&
          (question.fact.empty() || event.facts.contains(question.fact)))
        found.push_back(&event.facts);
  return found;
}

std::optional<Answer> answer_to(const Question& question, const Transcript& transcript) {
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

std::string answer_text(const Answer& answer) {
  std::string text = "Answer: " + answer.value.text;
  if (answer.value.text.starts_with("0x")) text += fmt::format(", which is {}", answer.value.number.value_or(0));
  const std::span<const std::uint64_t> frames = answer.frames;
  if (frames.empty()) return text;
  return fmt::format("{} (frame{} {}{})", text, frames.size() == 1 ? "" : "s",
                     joined(frames.first(std::min(frames.size(), max_frames_cited))),
                     frames.size() > max_frames_cited ? ", ..." : "");
}

}  // namespace

Exercise::Exercise(const Lesson& lesson, const Transcript& transcript, std::string_view capture_name) {
  const std::string capture = printable(capture_name);
  sheet =
      fmt::format("Exercise: {}\n\n", lesson.title) +
      wrapped(fmt::format("{} is a capture of simulated traffic, taken as frames leave the switch: {}. Read it with "
                          "Wireshark, or with `uroce decode`. Frames count from 1.",
                          capture, transcript.host_addresses));
  key = fmt::format("Answer key: {}\n\n", lesson.title) +
        wrapped(fmt::format("For {}, which seed {} gives. The traffic is simulated.", capture, lesson.seed));

  for (const Question& question : lesson.questions) {
    const std::optional<Answer> answer = answer_to(question, transcript);
    if (!answer) {
      left_out.push_back(question.name);
      continue;
    }
    answers.push_back(*answer);
    const std::string asked = '\n' + wrapped(question.text, fmt::format("{:2}. ", answers.size()));
    sheet += asked;
    key += asked + wrapped(answer_text(*answer), "    ");
    if (!question.why.empty()) key += wrapped(question.why, "    ");
  }
}

ExercisePaths::ExercisePaths(std::string capture_path) : capture(std::move(capture_path)) {
  const std::string stem = std::filesystem::path(capture).replace_extension();
  sheet = stem + "-questions.txt";
  key = stem + "-answers.txt";
}

Exercise write_exercise(const Lesson& lesson, const ExercisePaths& paths) {
  CaptureWriter capture(paths.capture, {}, OutputFile::Replace::when_whole);
  OutputFile sheet(paths.sheet);
  OutputFile key(paths.key);

  const Transcript transcript = run_lesson(lesson);
  if (!transcript.error.empty()) throw std::runtime_error(transcript.error);
  Exercise exercise(lesson, transcript, std::filesystem::path(paths.capture).filename().native());
  if (exercise.answers.empty())
    throw std::invalid_argument(R"(no question is about a frame of this run; check their "on" and "when")");
  write_capture(transcript, capture);
  sheet.write(bytes_of(exercise.sheet));
  key.write(bytes_of(exercise.key));
  capture.commit();
  sheet.commit();
  key.commit();
  return exercise;
}

}  // namespace uroce::lessons

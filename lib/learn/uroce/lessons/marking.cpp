#include "marking.hpp"

#include <fmt/format.h>
#include <nettle/hmac.h>

#include <set>

#include <uroce/base/joined.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/settings/parsers.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::lessons {
namespace {

constexpr std::size_t max_students = 5000;
constexpr std::size_t least_secret_bytes = 16;

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw std::invalid_argument("it is not plain text; save it as UTF-8");
  return split(without_bom(text), '\n');
}

std::string answer_in(std::span<const std::string_view> lines, const std::string& name) {
  std::string found;
  for (const std::string_view line : lines)
    if (const std::size_t at = line.find('='); at != std::string::npos && to_lower(trim(line.substr(0, at))) == name)
      if (const std::string_view value = trim(line.substr(at + 1)); !value.empty())
        found = printable(value.substr(0, 200));
  return found;
}

void mark_settings(const Exercise& exercise, const RunLimits& limits, Mark& mark) try {
  const Question& question = *mark.answer->question;
  std::string assignments = mark.given;
  std::ranges::replace(assignments, ',', ' ');
  std::vector<std::string> chosen = settings::words_in(assignments);
  std::erase(chosen, "--set");
  const Transcript run = run_lesson(exercise.lesson_with(question, chosen), limits);
  const Facts& totals = run.steps.back().totals;
  std::vector<std::string> missed;
  for (const Condition& goal : question.goal)
    if (!goal.holds(totals)) missed.push_back(goal.describe(totals));
  mark.is_right = run.error.empty() && missed.empty();
  mark.explanation =
      run.error.empty() ? fmt::format("With these settings, {}.", joined(missed, ", and ")) : run.error + '.';
} catch (const std::invalid_argument& error) {
  mark.explanation = std::string(error.what()) + '.';
}

std::string file_stem_of(std::string_view name) {
  std::string stem = to_lower(name);
  std::ranges::replace_if(stem, [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; }, '_');
  return stem;
}

}  // namespace

std::optional<std::pair<std::string, std::uint64_t>> sheet_origin(std::string_view sheet) {
  for (const std::string_view line : lines_of(sheet))
    if (const std::size_t seed = line.rfind(", seed ");
        line.starts_with("[lesson ") && line.ends_with(']') && seed != std::string::npos)
      return std::pair(std::string(line.substr(8, seed - 8)),
                       parse_integer(line.substr(seed + 7, line.size() - seed - 8)));
  return std::nullopt;
}

std::vector<Mark> mark(const Exercise& exercise, std::string_view sheet, const RunLimits& limits) {
  const std::vector<std::string_view> lines = lines_of(sheet);
  std::vector<Mark> marks;
  for (const Answer& answer : exercise.answers) {
    Mark& one = marks.emplace_back(Mark{&answer, answer_in(lines, answer.question->name)});
    if (one.given.empty()) continue;
    if (answer.question->measure == Question::Measure::settings)
      mark_settings(exercise, limits, one);
    else
      one.is_right = is_spelling_of(one.given, answer.value);
    const std::string reason = one.explanation.empty() ? answer_text(answer) + '.' : one.explanation;
    one.explanation = one.is_right ? "" : std::string(trim(reason + ' ' + answer.question->why));
  }
  return marks;
}

std::string marks_text(std::span<const Mark> marks) {
  std::string text;
  for (std::size_t number = 0; const Mark& one : marks) {
    const std::string_view wrong = one.given.empty() ? "empty" : "WRONG";
    text += fmt::format("{:2}. {}  {} = {}\n", ++number, one.is_right ? "right" : wrong, one.answer->question->name,
                        one.given);
    if (!one.explanation.empty()) text += wrapped(one.explanation, "           ");
  }
  return fmt::format("{}\n{} of {} right\n", text, std::ranges::count(marks, true, &Mark::is_right), marks.size());
}

Class::Class(Source source, LessonOptions options, const std::string& names_file, const std::string& secret_file)
    : source_(std::move(source)), options_(std::move(options)) {
  const std::string secret = settings::read_text(secret_file);
  secret_ = trim(without_bom(secret));
  if (secret_.size() < least_secret_bytes)
    throw std::invalid_argument(
        "--secret: students could guess so short a one; make one with `head -c 24 /dev/urandom | base64`");
  const std::string list = settings::read_text(names_file);
  std::set<std::string> stems;
  for (const std::string_view name : lines_of(list)) {
    if (name.empty()) continue;
    if (name.size() > 128 || !stems.insert(file_stem_of(name)).second)
      throw std::invalid_argument(
          fmt::format("--students: \"{}\" is too long, or too like an earlier name for a file of its own; change it",
                      printable(name.substr(0, 128))));
    names_.push_back(printable(name));
  }
  check_range("--students: the number of names", names_.size(), 1, max_students);
}

std::unique_ptr<Exercise> Class::exercise_of(const std::string& name, const std::filesystem::path& folder) const {
  const std::string message = source_.name + '\n' + file_stem_of(name);
  hmac_sha256_ctx hmac{};
  hmac_sha256_set_key(&hmac, secret_.size(), bytes_of(secret_).data());
  hmac_sha256_update(&hmac, message.size(), bytes_of(message).data());
  std::array<std::uint8_t, 8> digest{};
  hmac_sha256_digest(&hmac, digest.size(), digest.data());
  LessonOptions options = options_;
  options.seed = load_be64(digest.data());
  return std::make_unique<Exercise>(source_, options, ExercisePaths(folder / (file_stem_of(name) + ".pcap")), name);
}

std::vector<std::string> Class::write_exercises(const std::filesystem::path& folder, const FileSet& files) const {
  for (const std::string& name : names_)
    if (const ExercisePaths paths(folder / (file_stem_of(name) + ".pcap")); std::filesystem::exists(paths.sheet))
      throw std::invalid_argument(printable(paths.sheet) + " exists, and may hold answers; give --folder a new folder");
  std::filesystem::create_directories(folder);
  std::vector<std::string> sheets;
  for (const std::string& name : names_) {
    const std::unique_ptr<Exercise> exercise = exercise_of(name, folder);
    exercise->write(files, false);
    sheets.push_back(exercise->paths.sheet);
  }
  return sheets;
}

std::string Class::mark_all(const std::filesystem::path& folder) const {
  if (!std::filesystem::is_directory(folder))
    throw std::invalid_argument("--check: with --students, name the folder that has their sheets");
  std::string csv;
  for (const std::string& name : names_) {
    const std::unique_ptr<Exercise> exercise = exercise_of(name, folder);
    std::vector<Mark> marks;
    std::string problem;
    try {
      marks = mark(*exercise, settings::read_named_text(exercise->paths.sheet));
    } catch (const std::invalid_argument& error) {
      problem = error.what();
    }
    std::string header = "student,right,questions";
    std::string row =
        fmt::format("{},{},{}", csv_text(name),
                    problem.empty() ? std::to_string(std::ranges::count(marks, true, &Mark::is_right)) : "",
                    exercise->answers.size());
    for (const Question& question : exercise->lesson.questions) {
      const auto found = std::ranges::find(marks, &question, [](const Mark& one) { return one.answer->question; });
      header += ',' + question.name;
      row += found == marks.end() ? "," : fmt::format(",{:d}", found->is_right);
    }
    csv += fmt::format("{}{},{}\r\n", csv.empty() ? header + ",problem\r\n" : "", row, csv_text(problem));
  }
  return csv;
}

}  // namespace uroce::lessons

#pragma once

#include <uroce/base/file_set.hpp>
#include <uroce/lessons/catalogue.hpp>
#include <uroce/lessons/run.hpp>

namespace uroce::lessons {

struct Answer {
  const Question* question = nullptr;
  Fact value{};
  /// The numbers of the frames that the answer comes from.
  std::vector<std::uint64_t> frames{};
  /// What the student is given with the question, in whole lines.
  std::string material{};
  /// For a question about a fault: the change, and the run that has it.
  std::string change{};
  std::optional<Transcript> broken{};
};

struct ExercisePaths {
  /// The other files go beside the capture.
  explicit ExercisePaths(std::string capture_path);

  /// The capture of a question about a fault.
  std::string broken(const Question& question) const;

  std::string capture;
  std::string stem;
  std::string sheet;
  std::string key;
};

/// A lesson's questions, with their answers for one seed.
class Exercise : Pinned {
 public:
  /// Runs the lesson, and leaves out the questions about a frame that the run does not have. The sheet names the
  /// `student` if there is one, and otherwise the seed. Throws std::invalid_argument if no question has an answer.
  Exercise(Source from, LessonOptions with, ExercisePaths at, const std::string& student = "",
           const RunLimits& limits = {});

  /// Writes all the files or none.
  void write(FileSet files, bool with_key) const;
  /// The lesson with this exercise's settings, but for those that a student has chosen.
  Lesson lesson_with(const Question& question, const std::vector<std::string>& chosen) const;

  Source source;
  LessonOptions options;
  ExercisePaths paths;
  Lesson lesson;
  Transcript transcript;
  std::vector<Answer> answers;
  /// The names of the questions that have no answer.
  std::vector<std::string> left_out;
  std::string sheet;
  std::string key;

 private:
  std::optional<Answer> answer_to(const Question& question, std::uint64_t serial) const;
  static std::optional<Answer> predict(const Question& question, const Transcript& other);
  std::optional<Answer> break_a_frame(const Question& question, Transcript other, std::uint64_t draw) const;
  std::vector<std::string> fixed_settings(const Question& question) const;

  RunLimits limits_;
};

/// "Answer: 5 (frames 1, 2)".
std::string answer_text(const Answer& answer);

}  // namespace uroce::lessons

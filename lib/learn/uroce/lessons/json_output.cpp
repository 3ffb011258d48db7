#include "json_output.hpp"

#include "lab.hpp"
#include "narration.hpp"

namespace uroce::lessons {
namespace {

Json fact_json(const Fact& fact) {
  if (fact.is_flag) return fact.number == 1U;
  return fact.number ? Json(*fact.number) : Json(fact.text);
}

Json facts_json(const Facts& facts) {
  Json object;
  for (const auto& [name, fact] : facts) object[name] = fact_json(fact);
  return object;
}

Json step_json(const StepRecord& record) {
  Json step{{"text", record.is_set_up ? "The hosts connect." : record.text}};
  if (!record.totals.empty()) step["totals"] = facts_json(record.totals);
  step["remarks"] = record.remarks;
  Json& events = step["events"] = Json::array();
  for (const Event& event : record.events) {
    Json& object = events.emplace_back(facts_json(event.facts));
    object["text"] = event.text;
    object["remarks"] = comments_on(event);
  }
  return step;
}

/// The keys that a run and an exercise share.
Json common_json(const Source& source, const Lesson& lesson, const std::string& error) {
  Json object{{"ok", error.empty()},
              {"lesson", source.name},
              {"title", lesson.title},
              {"simulated", true},
              {"seed", lesson.seed}};
  if (!error.empty()) object["error"] = error;
  for (const Setting& setting : lesson.settings) object["settings"][setting.name] = setting.value;
  return object;
}

}  // namespace

Json course_json() {
  Json object{{"ok", true}};
  for (const Source& source : course()) {
    const Lesson lesson = parse_lesson(source.text, source.file);
    object["lessons"].push_back({{"number", source.number.value_or(0)},
                                 {"name", source.name},
                                 {"title", lesson.title},
                                 {"summary", lesson.summary}});
  }
  for (const Lab& lab : labs()) object["labs"].push_back({{"name", lab.name}, {"title", lab.title}});
  return object;
}

Json run_json(const Presentation& run) {
  Json object = common_json(run.source, run.lesson, run.transcript.error);
  Json& steps = object["steps"] = Json::array();
  for (const StepRecord& record : run.transcript.steps) steps.push_back(step_json(record));
  object["charts"] = run.charts_json();
  return object;
}

Json marks_json(std::span<const Mark> marks) {
  Json object{{"ok", std::ranges::all_of(marks, &Mark::is_right)},
              {"right", std::ranges::count(marks, true, &Mark::is_right)},
              {"questions", marks.size()}};
  for (const Mark& one : marks)
    object["marks"].push_back({{"name", one.answer->question->name},
                               {"given", one.given},
                               {"right", one.is_right},
                               {"explanation", one.explanation}});
  return object;
}

Json exercise_json(const Exercise& exercise) {
  const ExercisePaths& paths = exercise.paths;
  Json object = common_json(exercise.source, exercise.lesson, "");
  object.update({{"capture", paths.capture}, {"questions", paths.sheet}, {"answer_key", paths.key}});
  for (const Answer& answer : exercise.answers) object["answers"][answer.question->name] = fact_json(answer.value);
  return object;
}

}  // namespace uroce::lessons

#include "json_output.hpp"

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
    object["lessons"].push_back(
        {{"number", source.number}, {"name", source.name}, {"title", lesson.title}, {"summary", lesson.summary}});
  }
  return object;
}

Json run_json(const Presentation& run) {
  Json object = common_json(run.source, run.lesson, run.transcript.error);
  Json& steps = object["steps"] = Json::array();
  for (const StepRecord& record : run.transcript.steps) steps.push_back(step_json(record));
  return object;
}

Json exercise_json(const Source& source, const Lesson& lesson, const Exercise& exercise, const ExercisePaths& paths) {
  Json object = common_json(source, lesson, "");
  object.update({{"capture", paths.capture}, {"questions", paths.sheet}, {"answer_key", paths.key}});
  for (const Answer& answer : exercise.answers) object["answers"][answer.question->name] = fact_json(answer.value);
  return object;
}

}  // namespace uroce::lessons

#pragma once

#include <uroce/json/json.hpp>
#include <uroce/lessons/exercise.hpp>
#include <uroce/lessons/presentation.hpp>

// What `uroce learn --json` prints.
namespace uroce::lessons {

Json course_json();
Json run_json(const Presentation& run);
Json exercise_json(const Source& source, const Lesson& lesson, const Exercise& exercise, const ExercisePaths& paths);

}  // namespace uroce::lessons

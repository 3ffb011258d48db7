#pragma once

#include <uroce/json/json.hpp>
#include <uroce/lessons/marking.hpp>
#include <uroce/lessons/presentation.hpp>

// What `uroce learn --json` prints.
namespace uroce::lessons {

Json course_json();
Json run_json(const Presentation& run);
Json exercise_json(const Exercise& exercise);
Json marks_json(std::span<const Mark> marks);

}  // namespace uroce::lessons

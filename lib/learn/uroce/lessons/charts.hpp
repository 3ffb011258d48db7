#pragma once

#include <uroce/json/json.hpp>
#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>

namespace uroce::lessons {

/// A chart's data, from one run.
struct Plot {
  struct Series {
    std::string label{};
    /// Microseconds and a value. A bar has one point.
    std::vector<std::pair<double, double>> points{};
  };

  Plot(const Chart& described, const Lesson& lesson, const Transcript& transcript);

  /// Whole lines, or none if there is no point.
  std::string text() const;
  Json json() const;

  const Chart& chart;
  /// Of the values: "µs", "Gb/s" or nothing.
  std::string_view unit{};
  std::vector<Series> series{};
};

}  // namespace uroce::lessons

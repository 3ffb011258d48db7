#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uroce::pages {

struct Page {
  std::string title;
  /// JSON, which the scripts find as `data`.
  std::string data;
  /// Whether the scripts need Chart.js and assets/charts.js, which add 200 kB.
  bool has_charts = false;
  /// Names of files in assets/. They run in this order, after page.js.
  std::vector<std::string_view> scripts;
  /// The same for style sheets, after page.css.
  std::vector<std::string_view> styles{};
};

/// One HTML file that holds all it needs, and forbids the browser to fetch anything.
std::string render(const Page& page);

}  // namespace uroce::pages

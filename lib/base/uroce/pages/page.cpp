#include "page.hpp"

#include <kainjow/mustache.hpp>

#include <map>

namespace uroce::pages {
namespace {

std::string asset(std::string_view name) {
  static const std::map<std::string_view, std::string_view> assets{
#include "assets.inc"
  };
  return std::string(assets.at(name));
}

/// JSON has a "<" only inside a string, where the escape means the same and cannot end the script element.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  for (const char letter : json) safe += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return safe;
}

}  // namespace

std::string render(const Page& page) {
  namespace mustache = kainjow::mustache;
  std::vector<std::string_view> names{"page.js"};
  if (page.has_charts) names.insert(names.end(), {UROCE_CHART_JS, "charts.js"});
  names.insert(names.end(), page.scripts.begin(), page.scripts.end());
  mustache::list scripts;
  for (const std::string_view name : names) scripts.emplace_back(asset(name));
  std::string style = asset("page.css");
  for (const std::string_view name : page.styles) style += asset(name);
  return mustache::mustache(asset("page.html"))
      .render(mustache::object{
          {"title", page.title}, {"style", style}, {"data", safe_in_script(page.data)}, {"scripts", scripts}});
}

}  // namespace uroce::pages

#include "scenario.hpp"

#include <fmt/format.h>

#include "capture_names.hpp"
#include "keys.hpp"
#include "variant_and_sweep_keys.hpp"

namespace uroce::scenario {
namespace {

constexpr std::uint64_t max_plan_bytes = std::uint64_t{2} << 30;

/// For [ecn] in place of [fabric.ecn], suggesting the most similar top-level key would not help.
void refuse_misplaced_tables(const toml::table& document, const std::string& file) {
  static constexpr auto homes = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"ecn", "[fabric.ecn]"},
      {"pfc", "[fabric.pfc] for the switches, or [endpoint.pfc] for the hosts"},
      {"congestion", "[endpoint.congestion]"},
      {"link", "[[fabric.link]]"},
      {"route", "[[fabric.route]]"},
  });
  for (const auto& [key, home] : homes)
    if (const toml::node* node = document.get(key); node != nullptr && (node->is_table() || node->is_array_of_tables()))
      throw std::invalid_argument(fmt::format(R"({}: unknown key "{}" in the scenario; write {})",
                                              settings::origin_of(node->source(), file), key, home));
}

}  // namespace

Scenario read_scenario(const std::filesystem::path& file, const ReadOptions& options) {
  return parse_scenario(settings::read_text(file), file, options);
}

Scenario parse_scenario(const std::string& text, const std::filesystem::path& file, const ReadOptions& options) {
  // A copy of a table would forget its lines, so each run parses the text again.
  const auto document_with = [&](const std::vector<Override>& overrides) {
    toml::table document = settings::parse_toml(text, file);
    for (const Override& change : overrides) change.apply_to(document);
    return document;
  };
  const std::vector<Override> given = overrides_in(options.settings);
  const toml::table whole = document_with(given);
  refuse_misplaced_tables(whole, file);
  const settings::TableReader top(whole, file, "the scenario", scenario_keys());
  const Variants variants(whole, file, given, options);
  if (text.size() * variants.points().size() > (64 << 20))
    top.fail("sweep", "the file is too long for so many runs; split it");

  Scenario scenario{.file = file, .description = top.get("description", settings::plain_text).value_or("")};
  std::uint64_t plan_bytes = 0;
  SizeFiles size_files(file.parent_path());
  for (const Variants::Point& point : variants.points()) {
    const std::string name = Variants::name_of(point);
    toml::table document = document_with(variants.overrides_at(point));
    for (const std::string_view key : {"variant", "sweep", "threshold"}) document.erase(key);
    try {
      const settings::TableReader run(document, file, "the scenario", scenario_keys());
      scenario.runs.push_back(read_run(run, options.simulated, size_files));
    } catch (const std::invalid_argument& error) {
      if (name.empty()) throw;
      throw std::invalid_argument(fmt::format("{} (in the run \"{}\")", error.what(), name));
    }
    scenario.runs.back().name = name;
    const flows::Plan& plan = scenario.runs.back().plan;
    plan_bytes += std::span(plan.flows).size_bytes() + std::span(plan.messages).size_bytes() + 2048 * plan.hosts.size();
    if (plan_bytes > max_plan_bytes)
      top.fail("sweep", "the plans of all runs take over 2 GiB; run a few at a time, with --variant or --sweep");
  }
  separate_captures(scenario.runs);
  read_thresholds(top, variants, scenario);
  return scenario;
}

}  // namespace uroce::scenario

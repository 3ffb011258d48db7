#include <fmt/format.h>

#include <uroce/base/joined.hpp>

#include "formatting.hpp"
#include "text_table.hpp"

namespace uroce::results {
namespace {

/// For each run. The JSON and the page have more.
constexpr std::size_t findings_shown = 3;

std::string link_text(const Json& link) { return to_text(link["from"]) + " > " + to_text(link["to"]); }

std::string flow_text(const Json& flow) { return to_text(flow["source"]) + " > " + to_text(flow["destination"]); }

std::string victim_text(const Json& victim) {
  std::vector<std::string> pauses;
  for (const Json& pause : victim["pauses"])
    pauses.push_back(fmt::format("{} ({})", link_text(pause), format_time(pause["paused_us"])));
  const Json& port = victim["congested_port"];
  std::string cause = "congestion at " + link_text(port);
  if (victim["cause"] == "receiver") cause = "the receiver " + to_text(port["to"]);
  if (victim["cause"] == "deadlock") cause = "a cycle of pauses";
  return fmt::format("{} {} is a victim of {}, through pauses on {}", to_text(victim["name"]), flow_text(victim), cause,
                     joined(pauses));
}

std::string collision_text(const Json& collision) {
  std::vector<std::string> flows;
  for (const Json& flow : collision["flows"]) flows.push_back(flows.size() < 4 ? flow_text(flow) : "...");
  flows.resize(std::min<std::size_t>(flows.size(), 5));
  return fmt::format("ECMP put {} QPs on {}, {:.2g} times an even share: {}", to_text(collision["qps"]),
                     link_text(collision), collision["times_even_share"].get<double>(), joined(flows));
}

std::string straggler_text(const Json& group) {
  const Json& rank = group["held_up_by"];
  return fmt::format(
      "{} waited for rank {} on {}, {}", to_text(group["name"]), to_text(rank["rank"]), to_text(rank["host"]),
      rank["cause"] == "late_start"
          ? "which started " + format_time(rank["late_by_us"]) + " after the others"
          : fmt::format("whose WRITEs took {:.3g} times as long as the others'", rank["times_slower"].get<double>()));
}

}  // namespace

void add_slowdown_lines(std::vector<std::string>& lines, const std::vector<const Json*>& runs) {
  TextTable table({"Slowdown", "Messages", "p50", "p95", "p99", "p99 of the shortest", "p99 of the longest"}, 1);
  for (const Json* run : runs)
    for (const Json& group : (*run)["groups"]) {
      // With a deeper queue, it mostly measures the wait behind the flow's own messages.
      if (!group.contains("slowdown") || group["slowdown_by_size"].empty() || group["settings"]["depth"] != 1) continue;
      const Json& all = group["slowdown"];
      const Json& bins = group["slowdown_by_size"];
      table.add({(runs.size() > 1 ? to_text((*run)["name"]) + ": " : "") + to_text(group["name"]),
                 to_text(group["messages"]), to_text(all["p50"]), to_text(all["p95"]), to_text(all["p99"]),
                 to_text(bins.front()["p99"]), to_text(bins.back()["p99"])});
    }
  table.append_to(lines);
}

void add_diagnosis_lines(std::vector<std::string>& lines, const std::vector<const Json*>& runs) {
  std::vector<std::string> findings;
  for (const Json* run : runs) {
    const std::string where = runs.size() > 1 ? "  " + to_text((*run)["name"]) + ": " : "  ";
    const auto list = [&](const Json& entries, const Json& count, const auto& describe) {
      const std::size_t shown = std::min(entries.size(), runs.size() > 4 ? 1 : findings_shown);
      for (std::size_t index = 0; index < shown; ++index) findings.push_back(where + describe(entries[index]));
      if (shown != 0 && count > shown)
        findings.back() += fmt::format("; and {} more", count.get<std::size_t>() - shown);
    };
    list((*run)["victims"], (*run)["victim_flows"], victim_text);
    list((*run)["collisions"], (*run)["collided_links"], collision_text);
    for (const Json& group : (*run)["groups"])
      if (group.contains("held_up_by") && !group["held_up_by"].is_null())
        findings.push_back(where + straggler_text(group));
  }
  if (findings.empty()) return;
  lines.insert(lines.end(), {"", "What slowed it"});
  lines.insert(lines.end(), findings.begin(), findings.end());
}

}  // namespace uroce::results

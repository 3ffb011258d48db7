#include <fmt/format.h>

#include <uroce/wire/packet.hpp>

#include "sections.hpp"

namespace uroce::results {
namespace {

const char* ecn_name(std::uint8_t traffic_class) {
  return std::array{"off", "ect1", "ect0", "ce"}[traffic_class & wire::ecn_mask];
}

/// Null if the path does nothing to the packets, as far as can be told.
Json finding_on(const Json& path) {
  if (path["mtu_received"] == 0) return "no probe arrived";
  std::vector<std::string> findings;
  if (!path["dscp_received"].is_null() && path["dscp_received"] != path["dscp_sent"])
    findings.emplace_back("DSCP is remarked");
  if (!path["ecn_received"].is_null() && !path["ecn_sent"].is_null() && path["ecn_received"] != path["ecn_sent"])
    findings.emplace_back(path["ecn_received"] == "off" ? "ECN is bleached" : "ECN is rewritten");
  if (path["mtu_received"] != path["mtu_sent"]) findings.emplace_back("the path's MTU is smaller");
  return findings.empty() ? Json() : Json(fmt::format("{}", fmt::join(findings, ", ")));
}

Json entry_for(const ProbedPath& path, const flows::Plan& plan) {
  const flows::Probe seen = path.seen.value_or(flows::Probe{});
  Json entry;
  entry["from"] = plan.hosts[path.from].name;
  entry["to"] = plan.hosts[path.to].name;
  entry["dscp_sent"] = path.traffic_class >> 2;
  entry["dscp_received"] = seen.has_class ? Json(seen.traffic_class >> 2) : Json();
  entry["ecn_sent"] = seen.sent_ecn_is_known ? Json(ecn_name(path.traffic_class)) : Json();
  entry["ecn_received"] = seen.has_class ? Json(ecn_name(seen.traffic_class)) : Json();
  entry["mtu_sent"] = path.seen ? Json(seen.path_mtu) : Json();
  entry["mtu_received"] = path.seen ? Json(seen.largest) : Json();
  entry["finding"] =
      path.seen ? finding_on(entry) : Json("not measured" + (path.error.empty() ? "" : ": " + path.error));
  return entry;
}

}  // namespace

void add_preflight(Json& summary, const MergedResults& run) {
  Json paths = Json::array();
  for (const ProbedPath& path : run.result.preflight) paths.push_back(entry_for(path, run.plan));
  const bool passed = std::ranges::all_of(paths, [](const Json& path) { return path["finding"].is_null(); });
  summary["preflight_passed"] = paths.empty() ? Json() : Json(passed);
  summary["preflight"] = std::move(paths);
}

}  // namespace uroce::results

#include <nlohmann/json.hpp>

#include <uroce/pages/page.hpp>
#include <uroce/results/formatting.hpp>

#include "views.hpp"

namespace uroce::views {
namespace {

/// More lines than this cannot be told apart in a chart.
constexpr std::size_t flows_plotted = 16;

/// Only the slowest and the fastest flows keep their series, and all lose the figures that the page does not show.
void lighten_flows(Json& flows) {
  std::vector<Json*> by_goodput;
  for (Json& flow : flows) by_goodput.push_back(&flow);
  std::ranges::sort(by_goodput, {}, [](const Json* flow) { return std::pair(flow->at("goodput_gbps"), flow); });
  for (std::size_t rank = 0; rank < by_goodput.size(); ++rank) {
    const Json& flow = *by_goodput[rank];
    Json light;
    for (const char* key : {"name", "source", "destination", "goodput_gbps", "messages_per_second", "latency_us",
                            "jitter_us", "retransmitted_packets", "naks", "cnps", "paused_us", "verified", "error"})
      light[key] = flow.at(key);
    light["completion_time_us"]["p99"] = flow.at("completion_time_us").at("p99");
    if (std::min(rank, by_goodput.size() - 1 - rank) < flows_plotted / 2) light["series"] = flow.at("series");
    *by_goodput[rank] = std::move(light);
  }
}

}  // namespace

std::string traffic_page(const Json& report) {
  Json data = report;
  if (data["variants"].empty()) {
    lighten_flows(data["flows"]);
  } else {
    for (const char* repeated : {"flows", "groups", "hosts", "links"}) data.erase(repeated);
    for (Json& run : data["variants"]) lighten_flows(run["flows"]);
  }
  return pages::render(
      {.title = "uroce traffic: " + report.at("scenario").get<std::string>(),
       .data = json_text(data),
       .has_charts = true,
       .scripts = {"heat_map.js", "topology.js", "traffic_charts.js", "traffic_tables.js", "traffic.js"}});
}

std::string bench_page(std::string result) {
  return pages::render(
      {.title = "uroce bench", .data = std::move(result), .has_charts = true, .scripts = {"bench.js"}});
}

}  // namespace uroce::views

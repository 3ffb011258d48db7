#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <uroce/base/text.hpp>
#include <uroce/results/formatting.hpp>

#include "views.hpp"

namespace uroce::views {
namespace {

constexpr std::array csv_keys{"name",
                              "source",
                              "destination",
                              "goodput_gbps",
                              "messages_per_second",
                              "messages",
                              "bytes",
                              "unfinished_messages",
                              "latency_us.min",
                              "latency_us.p50",
                              "latency_us.p90",
                              "latency_us.p99",
                              "latency_us.p999",
                              "latency_us.max",
                              "completion_time_us.p50",
                              "completion_time_us.p99",
                              "completion_time_us.max",
                              "jitter_us",
                              "verified",
                              "retransmitted_packets",
                              "naks",
                              "timeouts",
                              "rnr_naks",
                              "rnr_wait_us",
                              "ce_marked",
                              "cnps",
                              "pause_frames",
                              "paused_us",
                              "fairness",
                              "iops",
                              "iteration_us",
                              "algorithm_gbytes_per_second",
                              "bus_gbytes_per_second",
                              "utilisation",
                              "dropped_packets",
                              "peak_queue_bytes",
                              "elapsed_us",
                              "cpu_seconds",
                              "error",
                              "slowdown.p50",
                              "slowdown.p95",
                              "slowdown.p99",
                              "trimmed_packets"};

std::string csv_cell(const Json* value) {
  if (value == nullptr || value->is_null()) return "";
  return value->is_string() ? csv_text(value->get_ref<const std::string&>()) : value->dump();
}

void add_csv_row(std::string& csv, const Json& run, std::string_view scope, const Json& subject) {
  csv += fmt::format("{},{},{},{}", csv_cell(&run.at("name")), csv_cell(&run.at("medium")),
                     csv_cell(&run.at("partial")), scope);
  for (const std::string_view key : csv_keys)
    csv += ',' + (&subject == &run && key == "name" ? "" : csv_cell(results::find_figure(subject, key)));
  csv += "\r\n";
}

}  // namespace

std::string traffic_csv(const Json& report) {
  std::string csv = fmt::format("run,medium,partial,scope,{}\r\n", fmt::join(csv_keys, ","));
  for (const Json* run : results::runs_in(report)) {
    add_csv_row(csv, *run, "total", *run);
    for (const Json& group : run->at("groups")) add_csv_row(csv, *run, "table", group);
    for (const Json& flow : run->at("flows")) add_csv_row(csv, *run, "flow", flow);
  }
  return csv;
}

}  // namespace uroce::views

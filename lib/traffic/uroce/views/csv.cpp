#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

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
                              "error"};

/// Quotes alone do not stop a spreadsheet from taking text for a formula; an apostrophe before it does.
std::string csv_text(std::string_view text) {
  const bool could_be_formula = text.find_first_of("=+-@\t\r\n") == text.find_first_not_of(' ') && !trim(text).empty();
  std::string cell = could_be_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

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

#include <fmt/format.h>

#include "figures.hpp"
#include "formatting.hpp"
#include "text_table.hpp"

namespace uroce::results {
namespace {

using Lines = std::vector<std::string>;

/// A table with more flows shows only its slowest and its fastest.
constexpr std::size_t flows_listed = 16;

TextTable::Row joined(TextTable::Row first, const TextTable::Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TextTable::Row flow_cells(const Json& figures) {
  return {format_value(figures["goodput_gbps"]),
          format_value(figures["messages_per_second"]),
          format_value(figures["latency_us"]["p50"]),
          format_value(figures["latency_us"]["p99"]),
          format_value(figures["completion_time_us"]["p99"]),
          format_value(figures["retransmitted_packets"]),
          format_value(figures["cnps"])};
}

std::vector<const Json*> flows_to_list(const Json& run, std::size_t first, std::size_t count) {
  std::vector<const Json*> flows;
  for (std::size_t index = first; index < first + count; ++index) flows.push_back(&run["flows"][index]);
  if (count <= flows_listed) return flows;
  const auto [slowest, fastest] =
      std::ranges::minmax(flows, {}, [](const Json* flow) -> const Json& { return (*flow)["goodput_gbps"]; });
  return {slowest, fastest};
}

TextTable flow_table(const TextTable::Row& first_columns) {
  return {joined(first_columns, {"Gb/s", "Messages/s", "p50 µs", "p99 µs", "Done p99 µs", "Resent", "CNPs"}), 2};
}

void add_flows(Lines& lines, const Json& run) {
  TextTable table = flow_table({"Flow", "Hosts"});
  std::size_t first = 0;
  for (const Json& group : run["groups"]) {
    const std::size_t count = group["flow_count"];
    if (count > 1) table.add(joined({format_value(group["name"]), fmt::format("{} flows", count)}, flow_cells(group)));
    const std::vector<const Json*> flows = flows_to_list(run, std::exchange(first, first + count), count);
    Lines labels(flows.size(), count == 1 ? format_value(group["name"]) : "");
    if (flows.size() < count) labels = {"  slowest", "  fastest"};
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const Json& flow = *flows[index];
      table.add(joined({labels[index], format_value(flow["source"]) + " > " + format_value(flow["destination"])},
                       flow_cells(flow)));
    }
  }
  table.append_to(lines);
}

void add_groups(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table = flow_table({"Run", "Flow"});
  for (const Json* run : runs)
    for (const Json& group : (*run)["groups"])
      table.add(joined({format_value((*run)["name"]), format_value(group["name"])}, flow_cells(group)));
  table.append_to(lines);
}

std::string state_of_data(const Json& verified) {
  if (verified.is_null()) return "unchecked";
  return verified == true ? "right" : "WRONG";
}

void add_patterns(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable collectives(
      {"Collective", "Operation", "Ranks", "Bytes", "Iterations", "Time µs", "algbw GB/s", "busbw GB/s"}, 2);
  TextTable storage({"Storage", "IOPS", "p50 µs", "p99.9 µs"}, 1);
  for (const Json* run : runs)
    for (const Json& group : (*run)["groups"]) {
      const std::string name =
          (runs.size() > 1 ? format_value((*run)["name"]) + ": " : "") + format_value(group["name"]);
      const Json& settings = group["settings"];
      if (group["kind"] == "collective")
        collectives.add({name, format_value(settings["algorithm"]) + ' ' + format_value(settings["operation"]),
                         format_value(settings["ranks"]), format_value(settings["size"]),
                         format_value(group["iterations"]), format_value(group["iteration_us"]),
                         format_value(group["algorithm_gbytes_per_second"]),
                         format_value(group["bus_gbytes_per_second"])});
      if (group["kind"] == "storage")
        storage.add({name, format_value(group["iops"]), format_value(group["latency_us"]["p50"]),
                     format_value(group["latency_us"]["p999"])});
    }
  collectives.append_to(lines);
  storage.append_to(lines);
}

void add_faults(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table({"Fault", "Flow", "Reaction"}, 3);
  for (const Json* run : runs)
    for (const Json& fault : (*run)["faults"])
      table.add({fmt::format("{}{} packet {}{}", runs.size() > 1 ? format_value((*run)["name"]) + ": " : "",
                             format_value(fault["action"]), format_value(fault["packet"]),
                             fault["transmission"] == 1 ? "" : ", try " + format_value(fault["transmission"])),
                 fmt::format("{} > {}, QP {}", format_value(fault["source"]), format_value(fault["destination"]),
                             format_value(fault["qp"])),
                 format_value(fault["reaction"])});
  table.append_to(lines);
}

void add_totals(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table(
      {"Run", "Time", "Gb/s", "Utilisation", "Fairness", "Dropped", "Pauses", "CNPs", "Peak queue KiB", "Data"}, 1);
  for (const Json* pointer : runs) {
    const Json& run = *pointer;
    const Json& queue = run["peak_queue_bytes"];
    const std::string name = format_value(run["name"]);
    table.add({name.empty() ? "total" : name, format_time(run["elapsed_us"]), format_value(run["goodput_gbps"]),
               format_value(run["utilisation"]), format_value(run["fairness"]), format_value(run["dropped_packets"]),
               format_value(run["pause_frames"]), format_value(run["cnps"]),
               queue.is_null() ? "-" : std::to_string(queue.get<std::uint64_t>() >> 10),
               state_of_data(run["verified"])});
  }
  table.append_to(lines);
}

void add_paths(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table({"Preflight", "Finding", "DSCP", "ECN", "MTU"}, 2);
  for (const Json* run : runs)
    for (const Json& path : (*run)["preflight"]) {
      const auto change = [&](const std::string& what) {
        return format_value(path[what + "_sent"]) + " > " + format_value(path[what + "_received"]);
      };
      table.add({(runs.size() > 1 ? format_value((*run)["name"]) + ": " : "") + format_value(path["from"]) + " > " +
                     format_value(path["to"]),
                 path["finding"].is_null() ? "none" : format_value(path["finding"]), change("dscp"), change("ecn"),
                 change("mtu")});
    }
  table.append_to(lines);
}

void add_thresholds(Lines& lines, const Json& report) {
  TextTable table({"Threshold", "Figure", "Run", "Value", "Min", "Max"}, 3);
  for (const Json& verdict : report["thresholds"]) {
    std::string figure = format_value(verdict["metric"]);
    if (verdict["each"] == true) figure += " of each flow";
    if (!verdict["flow"].is_null()) figure += " of " + format_value(verdict["flow"]);
    const Json& reference = verdict["relative_to"];
    const auto bound = [&](const char* key) {
      return verdict[key].is_null() ? "" : fmt::format("{}", verdict[key].get<double>());
    };
    table.add({verdict["passed"] == true ? "passed" : "FAILED", figure,
               format_value(verdict["variant"]) + (reference.is_null() ? "" : " / " + format_value(reference)),
               verdict["value"].is_null() ? "unknown" : format_value(verdict["value"]), bound("min"), bound("max")});
  }
  table.append_to(lines);
}

Lines notes_on(const Json& report, const std::vector<const Json*>& runs) {
  Lines notes;
  // A remark that several runs share is made once.
  std::vector<std::pair<std::string, Lines>> remarks;
  for (const Json* run : runs) {
    const std::string where = runs.size() > 1 ? format_value((*run)["name"]) : "";
    const auto note = [&](const std::string& text) {
      auto found = std::ranges::find(remarks, text, &std::pair<std::string, Lines>::first);
      if (found == remarks.end()) found = remarks.insert(found, {text, {}});
      found->second.push_back(where);
    };
    for (const Json& remark : (*run)["remarks"]) note("Note: " + format_value(remark["message"]));
    for (const Json& host : (*run)["hosts"])
      if (host["reported"] == false) note("Missing: " + format_value(host["name"]) + " gave no result");
    if (!(*run)["error"].is_null()) note("Failed: " + format_value((*run)["error"]));
  }
  for (const auto& [text, where] : remarks)
    notes.push_back(where.size() == runs.size() ? text : fmt::format("{} [{}]", text, fmt::join(where, "; ")));
  for (const Json& origin : report["unchecked_thresholds"])
    notes.push_back("Note: the threshold at " + format_value(origin) +
                    " was not checked, because no run is its subject");
  if (report["partial"] == true) notes.emplace_back("PARTIAL: this is what was measured until the run was cut short.");
  return notes;
}

std::string provenance_of(const Json& report) {
  if (report["simulated"] == true) return "Simulated in virtual time";
  return "Measured on " + format_value(report["medium"]) +
         (report["medium"] == "local processes" ? " (no NIC or wire)" : "");
}

}  // namespace

std::vector<std::string> report_lines(const Json& report) {
  const std::vector<const Json*> runs = runs_in(report);
  const std::string description = format_value(report["description"]);
  Lines lines{format_value(report["scenario"]) + (description.empty() ? "" : ": " + description)};
  lines.push_back(fmt::format(
      "{}, with seed {}{}. uroce {} on {}", provenance_of(report), format_value(report["seed"]),
      report["warmup_us"] == 0 ? "" : "; rates and latencies leave out the first " + format_time(report["warmup_us"]),
      format_value(report["version"]), format_value(report["machine"])));
  add_paths(lines, runs);
  if (runs.size() == 1)
    add_flows(lines, *runs.front());
  else
    add_groups(lines, runs);
  add_patterns(lines, runs);
  add_faults(lines, runs);
  add_totals(lines, runs);
  add_thresholds(lines, report);
  const Lines notes = notes_on(report, runs);
  if (!notes.empty()) lines.emplace_back();
  lines.insert(lines.end(), notes.begin(), notes.end());
  for (std::string& line : lines) line = printable(line);
  return lines;
}

}  // namespace uroce::results

#include <fmt/format.h>

#include "figures.hpp"
#include "shown.hpp"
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
  return {shown(figures["goodput_gbps"]),
          shown(figures["messages_per_second"]),
          shown(figures["latency_us"]["p50"]),
          shown(figures["latency_us"]["p99"]),
          shown(figures["completion_time_us"]["p99"]),
          shown(figures["retransmitted_packets"]),
          shown(figures["cnps"])};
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
    if (count > 1) table.add(joined({shown(group["name"]), fmt::format("{} flows", count)}, flow_cells(group)));
    const std::vector<const Json*> flows = flows_to_list(run, std::exchange(first, first + count), count);
    Lines labels(flows.size(), count == 1 ? shown(group["name"]) : "");
    if (flows.size() < count) labels = {"  slowest", "  fastest"};
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const Json& flow = *flows[index];
      table.add(joined({labels[index], shown(flow["source"]) + " > " + shown(flow["destination"])}, flow_cells(flow)));
    }
  }
  table.append_to(lines);
}

void add_groups(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table = flow_table({"Run", "Flow"});
  for (const Json* run : runs)
    for (const Json& group : (*run)["groups"])
      table.add(joined({shown((*run)["name"]), shown(group["name"])}, flow_cells(group)));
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
      const std::string name = (runs.size() > 1 ? shown((*run)["name"]) + ": " : "") + shown(group["name"]);
      const Json& settings = group["settings"];
      if (group["kind"] == "collective")
        collectives.add({name, shown(settings["algorithm"]) + ' ' + shown(settings["operation"]),
                         shown(settings["ranks"]), shown(settings["size"]), shown(group["iterations"]),
                         shown(group["iteration_us"]), shown(group["algorithm_gbytes_per_second"]),
                         shown(group["bus_gbytes_per_second"])});
      if (group["kind"] == "storage")
        storage.add(
            {name, shown(group["iops"]), shown(group["latency_us"]["p50"]), shown(group["latency_us"]["p999"])});
    }
  collectives.append_to(lines);
  storage.append_to(lines);
}

void add_faults(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table({"Fault", "Flow", "Reaction"}, 3);
  for (const Json* run : runs)
    for (const Json& fault : (*run)["faults"])
      table.add({fmt::format("{}{} packet {}{}", runs.size() > 1 ? shown((*run)["name"]) + ": " : "",
                             shown(fault["action"]), shown(fault["packet"]),
                             fault["transmission"] == 1 ? "" : ", try " + shown(fault["transmission"])),
                 fmt::format("{} > {}, QP {}", shown(fault["source"]), shown(fault["destination"]), shown(fault["qp"])),
                 shown(fault["reaction"])});
  table.append_to(lines);
}

void add_totals(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table(
      {"Run", "Time", "Gb/s", "Utilisation", "Fairness", "Dropped", "Pauses", "CNPs", "Peak queue KiB", "Data"}, 1);
  for (const Json* pointer : runs) {
    const Json& run = *pointer;
    const Json& queue = run["peak_queue_bytes"];
    const std::string name = shown(run["name"]);
    table.add({name.empty() ? "total" : name, shown_time(run["elapsed_us"]), shown(run["goodput_gbps"]),
               shown(run["utilisation"]), shown(run["fairness"]), shown(run["dropped_packets"]),
               shown(run["pause_frames"]), shown(run["cnps"]),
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
        return shown(path[what + "_sent"]) + " > " + shown(path[what + "_received"]);
      };
      table.add(
          {(runs.size() > 1 ? shown((*run)["name"]) + ": " : "") + shown(path["from"]) + " > " + shown(path["to"]),
           path["finding"].is_null() ? "none" : shown(path["finding"]), change("dscp"), change("ecn"), change("mtu")});
    }
  table.append_to(lines);
}

void add_thresholds(Lines& lines, const Json& report) {
  TextTable table({"Threshold", "Figure", "Run", "Value", "Min", "Max"}, 3);
  for (const Json& verdict : report["thresholds"]) {
    std::string figure = shown(verdict["metric"]);
    if (verdict["each"] == true) figure += " of each flow";
    if (!verdict["flow"].is_null()) figure += " of " + shown(verdict["flow"]);
    const Json& reference = verdict["relative_to"];
    const auto bound = [&](const char* key) {
      return verdict[key].is_null() ? "" : fmt::format("{}", verdict[key].get<double>());
    };
    table.add({verdict["passed"] == true ? "passed" : "FAILED", figure,
               shown(verdict["variant"]) + (reference.is_null() ? "" : " / " + shown(reference)),
               verdict["value"].is_null() ? "unknown" : shown(verdict["value"]), bound("min"), bound("max")});
  }
  table.append_to(lines);
}

Lines notes_on(const Json& report, const std::vector<const Json*>& runs) {
  Lines notes;
  // A remark that several runs share is made once.
  std::vector<std::pair<std::string, Lines>> remarks;
  for (const Json* run : runs) {
    const std::string where = runs.size() > 1 ? shown((*run)["name"]) : "";
    const auto note = [&](const std::string& text) {
      auto found = std::ranges::find(remarks, text, &std::pair<std::string, Lines>::first);
      if (found == remarks.end()) found = remarks.insert(found, {text, {}});
      found->second.push_back(where);
    };
    for (const Json& remark : (*run)["remarks"]) note("Note: " + shown(remark["message"]));
    for (const Json& host : (*run)["hosts"])
      if (host["reported"] == false) note("Missing: " + shown(host["name"]) + " gave no result");
    if (!(*run)["error"].is_null()) note("Failed: " + shown((*run)["error"]));
  }
  for (const auto& [text, where] : remarks)
    notes.push_back(where.size() == runs.size() ? text : fmt::format("{} [{}]", text, fmt::join(where, "; ")));
  for (const Json& origin : report["unchecked_thresholds"])
    notes.push_back("Note: the threshold at " + shown(origin) + " was not checked, because no run is its subject");
  if (report["partial"] == true) notes.emplace_back("PARTIAL: this is what was measured until the run was cut short.");
  return notes;
}

std::string provenance_of(const Json& report) {
  if (report["simulated"] == true) return "Simulated in virtual time";
  return "Measured on " + shown(report["medium"]) + (report["medium"] == "local processes" ? " (no NIC or wire)" : "");
}

}  // namespace

std::vector<std::string> report_lines(const Json& report) {
  const std::vector<const Json*> runs = runs_in(report);
  const std::string description = shown(report["description"]);
  Lines lines{shown(report["scenario"]) + (description.empty() ? "" : ": " + description)};
  lines.push_back(fmt::format(
      "{}, with seed {}{}. uroce {} on {}", provenance_of(report), shown(report["seed"]),
      report["warmup_us"] == 0 ? "" : "; rates and latencies leave out the first " + shown_time(report["warmup_us"]),
      shown(report["version"]), shown(report["machine"])));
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

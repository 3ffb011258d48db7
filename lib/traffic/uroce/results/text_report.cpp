#include <fmt/format.h>

#include "figures.hpp"
#include "formatting.hpp"
#include "text_table.hpp"

namespace uroce::results {
namespace {

using Lines = std::vector<std::string>;

/// A table with more flows shows only its slowest and its fastest.
constexpr std::size_t flows_listed = 16;

TextTable::Row concatenated(TextTable::Row first, const TextTable::Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TextTable::Row flow_cells(const Json& figures) {
  return {to_text(figures["goodput_gbps"]),
          to_text(figures["messages_per_second"]),
          to_text(figures["latency_us"]["p50"]),
          to_text(figures["latency_us"]["p99"]),
          to_text(figures["completion_time_us"]["p99"]),
          to_text(figures["retransmitted_packets"]),
          to_text(figures["cnps"])};
}

std::vector<const Json*> flows_to_list(const Json& run, std::size_t first, std::size_t count) {
  std::vector<const Json*> flows;
  for (std::size_t index = first; index < first + count; ++index) flows.push_back(&run["flows"][index]);
  if (count <= (run["flows"].size() <= 2 * flows_listed ? flows_listed : 2)) return flows;
  const auto [slowest, fastest] =
      std::ranges::minmax(flows, {}, [](const Json* flow) -> const Json& { return (*flow)["goodput_gbps"]; });
  return {slowest, fastest};
}

TextTable flow_table(const TextTable::Row& first_columns) {
  return {concatenated(first_columns, {"Gb/s", "Messages/s", "p50 µs", "p99 µs", "Done p99 µs", "Resent", "CNPs"}), 2};
}

void add_flows(Lines& lines, const Json& run) {
  TextTable table = flow_table({"Flow", "Hosts"});
  std::size_t first = 0;
  for (const Json& group : run["groups"]) {
    const std::size_t count = group["flow_count"];
    if (count > 1) table.add(concatenated({to_text(group["name"]), fmt::format("{} flows", count)}, flow_cells(group)));
    const std::vector<const Json*> flows = flows_to_list(run, std::exchange(first, first + count), count);
    Lines labels(flows.size(), count == 1 ? to_text(group["name"]) : "");
    if (flows.size() < count) labels = {"  slowest", "  fastest"};
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const Json& flow = *flows[index];
      table.add(concatenated({labels[index], to_text(flow["source"]) + " > " + to_text(flow["destination"])},
                             flow_cells(flow)));
    }
  }
  table.append_to(lines);
}

void add_groups(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table = flow_table({"Run", "Flow"});
  for (const Json* run : runs)
    for (const Json& group : (*run)["groups"])
      table.add(concatenated({to_text((*run)["name"]), to_text(group["name"])}, flow_cells(group)));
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
      const std::string name = (runs.size() > 1 ? to_text((*run)["name"]) + ": " : "") + to_text(group["name"]);
      const Json& settings = group["settings"];
      if (group["kind"] == "collective")
        collectives.add({name, to_text(settings["algorithm"]) + ' ' + to_text(settings["operation"]),
                         to_text(settings["ranks"]), to_text(settings["size"]), to_text(group["iterations"]),
                         to_text(group["iteration_us"]), to_text(group["algorithm_gbytes_per_second"]),
                         to_text(group["bus_gbytes_per_second"])});
      if (group["kind"] == "storage")
        storage.add(
            {name, to_text(group["iops"]), to_text(group["latency_us"]["p50"]), to_text(group["latency_us"]["p999"])});
    }
  collectives.append_to(lines);
  storage.append_to(lines);
}

void add_faults(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table({"Fault", "Flow", "Reaction"}, 3);
  for (const Json* run : runs)
    for (const Json& fault : (*run)["faults"])
      table.add(
          {fmt::format("{}{} packet {}{}", runs.size() > 1 ? to_text((*run)["name"]) + ": " : "",
                       to_text(fault["action"]), to_text(fault["packet"]),
                       fault["transmission"] == 1 ? "" : ", try " + to_text(fault["transmission"])),
           fmt::format("{} > {}, QP {}", to_text(fault["source"]), to_text(fault["destination"]), to_text(fault["qp"])),
           to_text(fault["reaction"])});
  table.append_to(lines);
}

void add_totals(Lines& lines, const std::vector<const Json*>& runs) {
  TextTable table(
      {"Run", "Time", "Gb/s", "Utilisation", "Fairness", "Dropped", "Pauses", "CNPs", "Peak queue KiB", "Data"}, 1);
  for (const Json* pointer : runs) {
    const Json& run = *pointer;
    const Json& queue = run["peak_queue_bytes"];
    const std::string name = to_text(run["name"]);
    table.add({name.empty() ? "total" : name, format_time(run["elapsed_us"]), to_text(run["goodput_gbps"]),
               to_text(run["utilisation"]), to_text(run["fairness"]), to_text(run["dropped_packets"]),
               to_text(run["pause_frames"]), to_text(run["cnps"]),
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
        return to_text(path[what + "_sent"]) + " > " + to_text(path[what + "_received"]);
      };
      table.add({(runs.size() > 1 ? to_text((*run)["name"]) + ": " : "") + to_text(path["from"]) + " > " +
                     to_text(path["to"]),
                 path["finding"].is_null() ? "none" : to_text(path["finding"]), change("dscp"), change("ecn"),
                 change("mtu")});
    }
  table.append_to(lines);
}

void add_thresholds(Lines& lines, const Json& report) {
  TextTable table({"Threshold", "Figure", "Run", "Value", "Min", "Max"}, 3);
  for (const Json& verdict : report["thresholds"]) {
    std::string figure = to_text(verdict["metric"]);
    if (verdict["each"] == true) figure += " of each flow";
    if (!verdict["flow"].is_null()) figure += " of " + to_text(verdict["flow"]);
    const Json& reference = verdict["relative_to"];
    const auto bound = [&](const char* key) {
      return verdict[key].is_null() ? "" : fmt::format("{}", verdict[key].get<double>());
    };
    table.add({verdict["passed"] == true ? "passed" : "FAILED", figure,
               to_text(verdict["variant"]) + (reference.is_null() ? "" : " / " + to_text(reference)),
               verdict["value"].is_null() ? "unknown" : to_text(verdict["value"]), bound("min"), bound("max")});
  }
  table.append_to(lines);
}

Lines notes_on(const Json& report, const std::vector<const Json*>& runs) {
  Lines notes;
  // A remark that several runs share is made once.
  std::vector<std::pair<std::string, Lines>> remarks;
  for (const Json* run : runs) {
    const std::string where = runs.size() > 1 ? to_text((*run)["name"]) : "";
    const auto note = [&](const std::string& text) {
      auto found = std::ranges::find(remarks, text, &std::pair<std::string, Lines>::first);
      if (found == remarks.end()) found = remarks.insert(found, {text, {}});
      found->second.push_back(where);
    };
    for (const Json& remark : (*run)["remarks"]) note("Note: " + to_text(remark["message"]));
    for (const Json& host : (*run)["hosts"])
      if (host["reported"] == false) note("Missing: " + to_text(host["name"]) + " gave no result");
    if (!(*run)["error"].is_null()) note("Failed: " + to_text((*run)["error"]));
  }
  for (const auto& [text, where] : remarks)
    notes.push_back(where.size() == runs.size() ? text : fmt::format("{} [{}]", text, fmt::join(where, "; ")));
  for (const Json& origin : report["unchecked_thresholds"])
    notes.push_back("Note: the threshold at " + to_text(origin) + " was not checked, because no run is its subject");
  if (report["partial"] == true) notes.emplace_back("PARTIAL: this is what was measured until the run was cut short.");
  return notes;
}

std::string provenance_of(const Json& report) {
  if (report["simulated"] == true) return "Simulated in virtual time";
  return "Measured on " + to_text(report["medium"]) +
         (report["medium"] == "local processes" ? " (no NIC or wire)" : "");
}

}  // namespace

std::vector<std::string> report_lines(const Json& report) {
  const std::vector<const Json*> runs = runs_in(report);
  const std::string description = to_text(report["description"]);
  Lines lines{to_text(report["scenario"]) + (description.empty() ? "" : ": " + description)};
  lines.push_back(fmt::format(
      "{}, with seed {}{}. uroce {} on {}", provenance_of(report), to_text(report["seed"]),
      report["warmup_us"] == 0 ? "" : "; rates and latencies leave out the first " + format_time(report["warmup_us"]),
      to_text(report["version"]), to_text(report["machine"])));
  add_paths(lines, runs);
  if (runs.size() == 1)
    add_flows(lines, *runs.front());
  else
    add_groups(lines, runs);
  add_slowdown_lines(lines, runs);
  add_patterns(lines, runs);
  add_faults(lines, runs);
  add_totals(lines, runs);
  add_diagnosis_lines(lines, runs);
  add_thresholds(lines, report);
  const Lines notes = notes_on(report, runs);
  if (!notes.empty()) lines.emplace_back();
  lines.insert(lines.end(), notes.begin(), notes.end());
  for (std::string& line : lines) line = printable(line);
  return lines;
}

}  // namespace uroce::results

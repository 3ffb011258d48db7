#include <fmt/format.h>

#include <uroce/analysis/analyser.hpp>
#include <uroce/base/joined.hpp>
#include <uroce/inspect/infiniband.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "capture_arguments.hpp"
#include "capture_page.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

using analysis::Finding;

constexpr std::size_t listed_of_a_kind = 10;
constexpr std::size_t listed_connections = 20;

void add_delays(JsonObject& object, const std::string& key, const analysis::Delays& delays) {
  object.push_back({key + "/count", delays.count});
  const auto add = [&](const char* name, Duration value) {
    object.push_back({key + name, nullptr});
    if (delays.count != 0) object.back().value = static_cast<double>(value.count()) / 1e3;
  };
  add("/min_us", delays.least);
  add("/mean_us", delays.count == 0 ? Duration{} : delays.mean());
  add("/max_us", delays.most);
}

std::string direction_json(const analysis::Direction& direction) {
  JsonObject object{{"source", inspect::host_name(direction.source)},
                    {"destination", inspect::host_name(direction.destination)},
                    {"dest_qp", std::uint64_t{direction.dest_qp}},
                    {"first_frame", direction.first_frame},
                    {"packets", direction.packets},
                    {"payload_bytes", direction.payload_bytes},
                    {"retransmitted_packets", direction.retransmitted_packets},
                    {"late_packets", direction.late_packets},
                    {"psn_gaps", direction.psn_gaps},
                    {"acks", direction.acks},
                    {"naks", direction.naks},
                    {"rnr_naks", direction.rnr_naks},
                    {"rnr_wait_us", to_seconds(direction.rnr_wait) * 1e6},
                    {"ce_marks", direction.ce_marks},
                    {"cnps", direction.cnps},
                    {"paused_us", to_seconds(direction.paused) * 1e6}};
  for (std::size_t index = 0; index < analysis::operation_keys.size(); ++index)
    object.push_back({fmt::format("operations/{}", analysis::operation_keys[index]), direction.operations[index]});
  add_delays(object, "round_trips", direction.round_trips);
  add_delays(object, "ce_to_cnp", direction.ce_to_cnp);
  return json_line(object);
}

std::string connection_json(const analysis::Connection& connection) {
  std::vector<std::string> directions(connection.directions.size());
  std::ranges::transform(connection.directions, directions.begin(), direction_json);
  return fmt::format(R"({{"transport":{},"mtu":{},"paired_by":"{}","directions":[{}]}})",
                     connection.transport.empty() ? "null" : json_string(connection.transport),
                     connection.mtu == 0 ? "null" : std::to_string(connection.mtu),
                     analysis::pairing_keys.at(static_cast<std::size_t>(connection.pairing)), joined(directions, ","));
}

std::string pause_json(const analysis::PauseTotals& totals) {
  return json_line({{"source_mac", totals.source.to_string()},
                    {"priority", std::uint64_t{totals.priority}},
                    {"frames", totals.frames},
                    {"paused_us", to_seconds(totals.paused) * 1e6}});
}

std::string count_protocols(const analysis::Report& report) {
  const std::string roce = fmt::format("{} RoCE", report.roce_frames - report.infiniband_frames);
  return report.infiniband_frames == 0 ? roce : fmt::format("{}, {} InfiniBand", roce, report.infiniband_frames);
}

/// Prints each finding as it comes, so that none is held in memory.
class CheckOutput {
 public:
  explicit CheckOutput(const Arguments& arguments) : json_(arguments.json()), all_(arguments.has("--all")) {
    if (json_) print_text(R"({"findings":[)");
  }

  void print(const Finding& finding) {
    if (json_) {
      print_text(fmt::format(R"({}{{"frame":{},"kind":"{}","severity":"{}","message":{}}})", printed_++ == 0 ? "" : ",",
                             finding.frame, name_of(finding.kind), severity_of(finding.kind),
                             json_string(finding.message)));
    } else if (all_ || (!finding.repeats && listed_.at(static_cast<std::size_t>(finding.kind))++ < listed_of_a_kind)) {
      ++printed_;
      print_line(fmt::format("frame {}: {} {}: {}", finding.frame, severity_of(finding.kind), name_of(finding.kind),
                             finding.message));
    }
  }

  void finish(const analysis::Report& report, const std::string& error) const {
    if (json_)
      finish_json(report, error);
    else
      finish_text(report);
  }

 private:
  static void print_list(std::string_view key, const auto& items, const auto& json_of) {
    print_text(fmt::format(R"(],"{}":[)", key));
    for (std::string_view comma; const auto& item : items)
      print_text(std::string(std::exchange(comma, ",")) + json_of(item));
  }

  static void finish_json(const analysis::Report& report, const std::string& error) {
    print_list("connections", report.connections, connection_json);
    print_list("pauses", report.pauses, pause_json);
    print_list("warnings", report.warnings, json_string);
    JsonObject totals{{"ok", error.empty() && report.errors() == 0},
                      {"errors", report.errors()},
                      {"notes", report.notes()},
                      {"frames", report.frames},
                      {"roce_frames", report.roce_frames},
                      {"infiniband_frames", report.infiniband_frames},
                      {"copies", report.copies},
                      {"cm_messages", report.cm_messages},
                      {"foreign_packets", report.foreign_packets},
                      {"unchecked_icrcs", report.unchecked_icrcs},
                      {"seconds", to_seconds(report.duration)}};
    if (!error.empty()) totals.push_back({"error", error});
    print_line("]," + json_line(totals).substr(1));
  }

  void finish_text(const analysis::Report& report) const {
    const std::uint64_t unlisted = report.errors() + report.notes() - printed_;
    if (unlisted != 0) print_line(fmt::format("... and {} more like these, which --all lists", unlisted));
    if (printed_ != 0) print_line("");
    const std::size_t count =
        all_ ? report.connections.size() : std::min(report.connections.size(), listed_connections);
    for (const analysis::Connection& connection : std::span(report.connections).first(count)) {
      print_line(title_of(connection));
      for (const analysis::Direction& direction : connection.directions)
        print_line(fmt::format("  from {}: {}", inspect::host_name(direction.source), describe(direction)));
    }
    if (count < report.connections.size())
      print_line(fmt::format("... and {} more connections, which --all lists", report.connections.size() - count));
    for (const analysis::PauseTotals& totals : report.pauses) print_line(describe(totals, report.line_rate));
    if (report.foreign_packets != 0)
      print_line(counted(report.foreign_packets, "packet") +
                 " of a vendor's own or RD opcodes: only the ICRC was checked");
    if (report.copies != 0)
      print_line(counted(report.copies, "frame") + " of packets that another interface had shown: counted once");
    if (count + report.pauses.size() + report.foreign_packets + report.copies != 0) print_line("");
    print_line(fmt::format("{} in {}, {}, {}: {}", counted(report.frames, "frame"), format_duration(report.duration),
                           count_protocols(report), counted(report.cm_messages, "CM message"), verdict_of(report)));
  }

  bool json_;
  bool all_;
  std::uint64_t printed_ = 0;
  std::array<std::size_t, analysis::kind_names.size()> listed_{};
};

int check(const Arguments& arguments) {
  analysis::Analyser analyser(
      arguments.parsed("--line-rate", settings::parse_line_rate).value_or(analysis::Analyser::usual_line_rate));
  CapturePage page(arguments);
  inspect::CaptureReader reader = open_capture(arguments);
  CheckOutput output(arguments);
  std::optional<Time> start;
  std::string damage;
  try {
    while (const auto frame = reader.next()) {
      if (!start) start = frame->time;
      const inspect::Dissection dissection(*frame);
      const std::span<const Finding> findings = analyser.add(*frame, dissection);
      for (const Finding& finding : findings) output.print(finding);
      if (dissection.is_roce() || dissection.pause()) page.add(*frame, findings);
    }
  } catch (const std::invalid_argument& error) {
    damage = error.what();  // what came before it is still worth its report
    page.add_notice("The file could be read only in part.");
  }
  if (!reader.warning().empty()) output.print(analyser.add_cut_frame());

  analysis::Report report = analyser.finish();
  if (report.roce_frames == 0 && reader.has_left_out_roce() && damage.empty())
    damage = "nothing was checked: no RoCE on UDP port 4791, and what looks like it on another needs --port";
  const bool has_written_page = page.write(reader, report, start.value_or(Time{}));
  for (const std::string& warning : report.warnings) print_note(warning);
  std::ranges::move(reader.notes(), std::back_inserter(report.warnings));
  if (!reader.warning().empty()) report.warnings.push_back(reader.warning());
  output.finish(report, damage);
  print_capture_notes(reader);
  if (report.roce_frames == 0 && report.pauses.empty() && damage.empty()) print_no_roce(report.frames);
  if (damage.empty()) return report.errors() == 0 && has_written_page ? 0 : 1;
  print_note(damage);
  return 2;
}

}  // namespace

Command check_command() {
  std::vector<Option> options{
      {"--all", "", "List every finding and connection, and not only the first. JSON always does"},
      {"--line-rate", "RATE", "The link's rate, which gives a pause frame's time its length (100Gbps)"}};
  for (const auto& more : {capture_options(), CapturePage::options()})
    options.insert(options.end(), more.begin(), more.end());
  return {.name = "check",
          .help = "Find what went wrong in a capture, and sum up each connection. Exits 1 on an error",
          .options = options,
          .positionals = {capture_positional()},
          .run = check};
}

}  // namespace uroce::cli

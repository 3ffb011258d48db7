#include "report_writer.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/inspect/infiniband.hpp>

namespace uroce::check {
namespace {

constexpr std::size_t listed_of_a_kind = 10;
constexpr std::size_t listed_connections = 20;

Json delays_json(const analysis::Delays& delays) {
  const bool has_any = delays.count != 0;
  const auto microseconds = [&](Duration value) {
    return null_unless(has_any, static_cast<double>(value.count()) / 1e3);
  };
  return {{"count", delays.count},
          {"min_us", microseconds(delays.least)},
          {"mean_us", microseconds(has_any ? delays.mean() : Duration{})},
          {"max_us", microseconds(delays.most)}};
}

Json direction_json(const analysis::Direction& direction) {
  Json operations;
  for (std::size_t index = 0; index < analysis::operation_keys.size(); ++index)
    operations[analysis::operation_keys[index]] = direction.operations[index];
  return {{"source", inspect::host_name(direction.source)},
          {"destination", inspect::host_name(direction.destination)},
          {"dest_qp", direction.dest_qp},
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
          {"paused_us", to_seconds(direction.paused) * 1e6},
          {"operations", std::move(operations)},
          {"round_trips", delays_json(direction.round_trips)},
          {"ce_to_cnp", delays_json(direction.ce_to_cnp)}};
}

Json connection_json(const analysis::Connection& connection) {
  Json directions = Json::array();
  for (const analysis::Direction& direction : connection.directions) directions.push_back(direction_json(direction));
  return {{"transport", null_unless(!connection.transport.empty(), connection.transport)},
          {"mtu", null_unless(connection.mtu != 0, connection.mtu)},
          {"paired_by", analysis::pairing_keys.at(static_cast<std::size_t>(connection.pairing))},
          {"directions", std::move(directions)}};
}

void finish_json(JsonStream& stream, const Result& result) {
  const analysis::Report& report = result.report;
  stream.next_list("connections");
  for (const analysis::Connection& connection : report.connections) stream.add(connection_json(connection));
  stream.next_list("pauses");
  for (const analysis::PauseTotals& pauses : report.pauses)
    stream.add({{"source_mac", pauses.source.to_string()},
                {"priority", pauses.priority},
                {"frames", pauses.frames},
                {"paused_us", to_seconds(pauses.paused) * 1e6}});
  Json totals{{"warnings", result.warnings},
              {"ok", result.error.empty() && report.errors() == 0},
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
  if (!result.error.empty()) totals["error"] = result.error;
  stream.finish(totals);
}

std::string count_protocols(const analysis::Report& report) {
  const std::string roce = fmt::format("{} RoCE", report.roce_frames - report.infiniband_frames);
  return report.infiniband_frames == 0 ? roce : fmt::format("{}, {} InfiniBand", roce, report.infiniband_frames);
}

}  // namespace

void store_finding(const analysis::Finding& finding, Json& object) {
  object["frame"] = finding.frame;
  object["kind"] = name_of(finding.kind);
  object["severity"] = severity_of(finding.kind);
  object["message"] = finding.message;
}

ReportWriter::ReportWriter(Format format, JsonStream::Sink sink)
    : sink_(std::move(sink)), lists_all_(format == Format::full_text) {
  if (format == Format::json) json_.emplace(sink_, "findings");
}

void ReportWriter::add(const analysis::Finding& finding) {
  if (json_) {
    store_finding(finding, finding_);
    json_->add(finding_);
  } else if (lists_all_ ||
             (!finding.repeats && listed_.at(static_cast<std::size_t>(finding.kind))++ < listed_of_a_kind)) {
    ++printed_;
    write_line(fmt::format("frame {}: {} {}: {}", finding.frame, severity_of(finding.kind), name_of(finding.kind),
                           finding.message));
  }
}

void ReportWriter::finish(const Result& result) {
  if (json_)
    finish_json(*json_, result);
  else
    finish_text(result.report);
}

void ReportWriter::finish_text(const analysis::Report& report) const {
  const std::uint64_t unlisted = report.errors() + report.notes() - printed_;
  if (unlisted != 0) write_line(fmt::format("... and {} more like these, which --all lists", unlisted));
  if (printed_ != 0) write_line("");
  const std::size_t count =
      lists_all_ ? report.connections.size() : std::min(report.connections.size(), listed_connections);
  for (const analysis::Connection& connection : std::span(report.connections).first(count)) {
    write_line(title_of(connection));
    for (const analysis::Direction& direction : connection.directions)
      write_line(fmt::format("  from {}: {}", inspect::host_name(direction.source), describe(direction)));
  }
  if (count < report.connections.size())
    write_line(fmt::format("... and {} more connections, which --all lists", report.connections.size() - count));
  for (const analysis::PauseTotals& totals : report.pauses) write_line(describe(totals, report.line_rate));
  if (report.foreign_packets != 0)
    write_line(counted(report.foreign_packets, "packet") +
               " of a vendor's own or RD opcodes: only the ICRC was checked");
  if (report.copies != 0)
    write_line(counted(report.copies, "frame") + " of packets that another interface had shown: counted once");
  if (count + report.pauses.size() + report.foreign_packets + report.copies != 0) write_line("");
  write_line(fmt::format("{} in {}, {}, {}: {}", counted(report.frames, "frame"), format_duration(report.duration),
                         count_protocols(report), counted(report.cm_messages, "CM message"), verdict_of(report)));
}

}  // namespace uroce::check

#include "report.hpp"

#include <fmt/format.h>

#include <numeric>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/inspect/infiniband.hpp>

namespace uroce::analysis {
namespace {

std::string describe_delays(const Delays& delays) {
  if (delays.least == delays.most) return format_duration(delays.least);
  return fmt::format("{} ({} to {})", format_duration(delays.mean()), format_duration(delays.least),
                     format_duration(delays.most));
}

std::string count_findings(const Report& report, bool errors) {
  std::vector<std::string> kinds;
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind)
    if (report.findings[kind] != 0 && is_error(static_cast<Kind>(kind)) == errors)
      kinds.push_back(fmt::format("{} {}", report.findings[kind], kind_names[kind]));
  if (kinds.empty()) return errors ? "no errors" : "no notes";
  return fmt::format("{} ({})", errors ? counted(report.errors(), "error") : counted(report.notes(), "note"),
                     joined(kinds));
}

}  // namespace

void Delays::add(Duration delay) {
  if (delay < Duration{}) return;  // captures that were joined need not be in order
  least = count++ == 0 ? delay : std::min(least, delay);
  most = std::max(most, delay);
  total_seconds += to_seconds(delay);
}

std::uint64_t Report::errors() const {
  return std::reduce(findings.begin(), findings.begin() + static_cast<int>(Kind::psn_gap));
}

std::uint64_t Report::notes() const { return std::reduce(findings.begin(), findings.end()) - errors(); }

std::string title_of(const Connection& connection) {
  static constexpr std::array pairings{"one direction", "paired by its CM exchange", "paired by PSNs",
                                       "paired by addresses"};
  const Direction& first = connection.directions.front();
  const bool has_both = connection.directions.size() == 2;
  std::string title = fmt::format("{} {}{} {} QP {:#x}", connection.transport.empty() ? "CNPs" : connection.transport,
                                  inspect::host_name(first.source),
                                  has_both ? fmt::format(" QP {:#x} <>", connection.directions.back().dest_qp) : " >",
                                  inspect::host_name(first.destination), first.dest_qp);
  if (connection.mtu != 0) title += fmt::format(", MTU {}", connection.mtu);
  return connection.transport == "UD" ? title : title + ", " + pairings.at(static_cast<int>(connection.pairing));
}

std::string describe(const Direction& direction) {
  static constexpr std::array<std::string_view, operation_keys.size()> names{
      "SEND", "WRITE", "READ", "CmpSwap", "FetchAdd", "FLUSH", "ATOMIC WRITE"};
  std::vector<std::string> parts{counted(direction.packets, "packet")};
  const auto add = [&](std::uint64_t count, std::string_view noun, const std::string& more = "") {
    if (count != 0) parts.push_back(counted(count, noun) + more);
  };
  for (std::size_t index = 0; index < names.size(); ++index) add(direction.operations[index], names[index]);
  add(direction.payload_bytes, "payload byte");
  if (direction.round_trips.count != 0)
    add(direction.round_trips.count, "round trip", " of " + describe_delays(direction.round_trips));
  add(direction.psn_gaps, "PSN gap");
  add(direction.retransmitted_packets, "retransmission",
      direction.late_packets == 0 ? "" : fmt::format(" ({} not seen before)", direction.late_packets));
  add(direction.acks, "ACK");
  add(direction.naks, "NAK");
  add(direction.rnr_naks, "RNR NAK", " asking for " + format_duration(direction.rnr_wait));
  add(direction.ce_marks, "CE mark");
  add(direction.cnps, "CNP",
      direction.ce_to_cnp.count == 0 ? "" : ", CE to CNP " + describe_delays(direction.ce_to_cnp));
  if (direction.paused > Duration{}) parts.push_back("paused for " + format_duration(direction.paused));
  return joined(parts);
}

std::string describe(const PauseTotals& pauses, double line_rate) {
  return fmt::format("{} paused priority {} with {}, for {} if the link runs at {:g} Gb/s", pauses.source.to_string(),
                     pauses.priority, counted(pauses.frames, "frame"), format_duration(pauses.paused), line_rate / 1e9);
}

std::string verdict_of(const Report& report) {
  return count_findings(report, true) + ", " + count_findings(report, false);
}

}  // namespace uroce::analysis

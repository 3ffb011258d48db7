#include "facts.hpp"

#include <fmt/format.h>

namespace uroce::lessons {
namespace {

Names extended(Names names, const Names& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

}  // namespace

Fact word(std::string_view text) { return {std::string(text)}; }
Fact decimal(std::uint64_t value) { return {std::to_string(value), value}; }
Fact hexadecimal(std::uint64_t value, int digits) { return {fmt::format("0x{:0{}x}", value, digits), value}; }
Fact flag(bool value) { return {value ? "yes" : "no", value ? 1 : 0, true}; }
Fact time_span(Duration duration) { return {format_duration(duration), duration.count()}; }

Fact bit_rate(double bits_per_second) {
  return {fmt::format("{:.4g} Gb/s", bits_per_second / 1e9), static_cast<std::uint64_t>(bits_per_second)};
}

std::string_view text_of(const Facts& facts, std::string_view name) {
  const auto found = facts.find(name);
  return found == facts.end() ? std::string_view() : found->second.text;
}

std::uint64_t number_of(const Facts& facts, std::string_view name) {
  const auto found = facts.find(name);
  return found == facts.end() ? 0 : found->second.number.value_or(0);
}

const Names& frame_kinds() {
  static const Names kinds{"send",    "write",   "read",    "read_response", "fetch_add", "compare_swap", "atomic_ack",
                           "ack",     "nak",     "rnr_nak", "selective_ack", "probe",     "cnp",          "pause",
                           "resume",  "who_has", "is_at",   "req",           "rep",       "rtu",          "rej",
                           "mra",     "dreq",    "drep",    "sidr_req",      "sidr_rep",  "sack",         "nack",
                           "trimmed", "tcp",     "other"};
  return kinds;
}

const Names& event_kinds() {
  static const Names kinds = extended(frame_kinds(), {"post", "completion", "state", "rate_cut", "rate_rise", "note",
                                                      "system_call", "interrupt", "sample", "end"});
  return kinds;
}

const Names& capture_fact_names() {
  static const Names names{"kind",       "frame",     "time",        "from",      "to",          "frame_bytes",
                           "ether_type", "version",   "source_port", "dscp",      "marked",      "opcode",
                           "transport",  "position",  "qp",          "psn",       "ack_request", "payload",
                           "pad",        "overhead",  "icrc",        "resent",    "address",     "rkey",
                           "length",     "operand",   "compare",     "original",  "immediate",   "msn",
                           "syndrome",   "wait",      "qkey",        "source_qp", "port",        "mtu",
                           "offered_qp", "first_psn", "reason",      "priority",  "quanta"};
  return names;
}

const Names& fact_names() {
  static const Names names = extended(
      capture_fact_names(),
      {"lost",         "discarded",  "host",      "connection", "operation", "status",     "bytes",   "data",
       "state",        "rate",       "elapsed",   "frames",     "packets",   "wire_bytes", "resends", "losses",
       "discards",     "naks",       "rnr_naks",  "timeouts",   "marks",     "cnps",       "pauses",  "switch_drops",
       "watchdogs",    "peak_queue", "successes", "failures",   "receives",  "value",      "changed", "copied",
       "system_calls", "interrupts", "alpha",     "queue",      "arrived",   "fastest"});
  return names;
}

}  // namespace uroce::lessons

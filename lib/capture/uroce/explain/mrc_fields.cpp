// The headers of MRC, and uroce's telemetry.
#include <fmt/format.h>

#include <uroce/inspect/vendor_opcodes.hpp>
#include <uroce/wire/mrc.hpp>
#include <uroce/wire/telemetry.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

std::string signed_offset(std::uint64_t value) {
  return value < 0x8000 ? "" : std::to_string(static_cast<std::int16_t>(value));
}

constexpr FieldSpec entropy_field{
    "entropy", "Entropy value", 32, FieldStyle::hexadecimal,
    "Names the path of the packet that this answers: its UDP source port, and its flow label."};
constexpr FieldSpec ids_field{"ids", "QP IDs", 32, FieldStyle::hexadecimal,
                              "The low halves of the requester's and the responder's QP numbers."};
constexpr FieldSpec time_field{"time", "Time", 16, FieldStyle::decimal,
                               "The requester's clock, usually in units of 128 ns. An answer echoes it."};
constexpr FieldSpec time_type_field{"time_type", "Time unit and type", 16, FieldStyle::hexadecimal,
                                    "The top bit is clear for units of 128 ns."};

constexpr std::array seth_fields{
    reserved_bits(9),
    FieldSpec{"mark", "Mark", 2, FieldStyle::decimal, "1 says that the path is congested, and 2 that it is bad.",
              nullptr, "M"},
    reserved_bits(3),
    FieldSpec{"probe_reply", "Probe reply", 1, FieldStyle::decimal, "It answers a probe.", nullptr, "P"},
    reserved_bits(1),
    FieldSpec{"trigger", "Trigger", 16, FieldStyle::decimal,
              "The packet that caused it, counted from the cumulative PSN, or the probe's ID.", signed_offset},
    entropy_field,
    ids_field,
    reserved_bits(8),
    FieldSpec{"cumulative_psn", "Cumulative PSN", 24, FieldStyle::decimal, "All packets up to this one have arrived."},
    FieldSpec{"cc_type", "CC type", 8, FieldStyle::decimal, "The kind of congestion state that follows. 0 is NSCC's."},
    FieldSpec{"window", "Window", 8, FieldStyle::decimal,
              "How far ahead the requester may send, in 128 packets. 0 is no change."},
    FieldSpec{"bitmap_offset", "Bitmap offset", 16, FieldStyle::decimal,
              "The PSN of the bitmap's lowest bit, counted from the cumulative one.", signed_offset},
    FieldSpec{"bitmap", "Bitmap", 64, FieldStyle::hexadecimal,
              "A bit for each of 64 packets, which is set if it has arrived."}};
constexpr std::array cc_state_fields{
    time_field,
    FieldSpec{"early_packets", "Out of order", 16, FieldStyle::decimal,
              "How many packets have arrived beyond the first gap."},
    FieldSpec{"restore", "Restore", 1, FieldStyle::decimal,
              "Lets the requester return to its window from before a penalty.", nullptr, "R"},
    FieldSpec{"penalty", "Penalty", 7, FieldStyle::decimal,
              "Asks for a smaller window, because the responder is busy."},
    FieldSpec{"received", "Bytes received", 24, FieldStyle::decimal,
              "In units of 256. Its growth tells the requester what has left the network."}};
constexpr std::array neth_fields{
    reserved_bits(16),
    FieldSpec{"reason", "Reason", 8, FieldStyle::hexadecimal, "Why the packet was not placed. Most ask for it again.",
              [](std::uint64_t reason) { return std::string(wire::mrc::Nack::name_of(reason)); }},
    FieldSpec{"vendor", "Vendor", 8, FieldStyle::hexadecimal, "A vendor's own detail."},
    entropy_field,
    ids_field,
    reserved_bits(8),
    FieldSpec{"psn", "Packet's PSN", 24, FieldStyle::decimal, "The packet that was not placed."},
    FieldSpec{"cc_type", "CC type", 8, FieldStyle::hexadecimal, "0x20 says that a time follows."},
    reserved_bits(8),
    time_field};
constexpr std::array peth_fields{
    reserved_bits(24),
    FieldSpec{"vendor", "Vendor", 8, FieldStyle::hexadecimal, "A vendor's own detail."},
    FieldSpec{"id", "Probe ID", 16, FieldStyle::decimal, "The SACK that answers repeats it."},
    reserved_bits(16),
    ids_field,
    time_field,
    time_type_field};
constexpr std::string_view endpoint_operation = "0 tells the state of the sender's ports, and 1 probes a path.";
constexpr std::array erth_fields{
    reserved_bits(14),
    FieldSpec{"operation", "Operation", 2, FieldStyle::decimal, endpoint_operation, nullptr, "Op"},
    reserved_bits(16),
    FieldSpec{"ports", "Live ports", 32, FieldStyle::hexadecimal, "A bit for each of the sender's ports that is up."},
    reserved_bits(32),
    time_field,
    time_type_field};
constexpr std::array eeth_fields{
    reserved_bits(12), FieldSpec{"operation", "Operation", 2, FieldStyle::decimal, endpoint_operation, nullptr, "Op"},
    reserved_bits(18), reserved_bits(192),
    time_field,        reserved_bits(48)};

void walk_telemetry(FieldWalker& walker) {
  walker.begin({"Telemetry", "telemetry", "Telemetry",
                "uroce's own extension: each switch adds its port's load, and the receiver returns it all."});
  walker.take({"sent_at", "Sent at", 32, FieldStyle::decimal, "The sender's clock, in nanoseconds."});
  const std::uint64_t hops = std::min<std::uint64_t>(
      walker.take({"hops", "Hops", 32, FieldStyle::decimal, "How many switches have added their port."}).value_or(0),
      wire::Telemetry::max_hops);
  static constexpr std::array<std::array<std::string_view, 3>, 5> parts{
      {{"port", "port", "Which of the fabric's ports the request left by."},
       {"rate", "rate", "The port's rate, in Mb/s."},
       {"queue", "queue", "The bytes in its queue."},
       {"sent", "sent", "The bytes that it has sent. It wraps."},
       {"time", "time", "The switch's clock, in nanoseconds."}}};
  for (std::uint64_t hop = 1; hop <= hops; ++hop)
    for (const auto& [key, name, purpose] : parts)
      walker.take(
          {fmt::format("{}_{}", key, hop), fmt::format("Hop {} {}", hop, name), 32, FieldStyle::decimal, purpose});
  if (hops < wire::Telemetry::max_hops) walker.take_reserved(160 * (wire::Telemetry::max_hops - hops));
}

}  // namespace

void walk_meth(FieldWalker& walker, bool has_timestamp) {
  walker.begin({"METH", "meth", "Message Extended Transport Header",
                "Says which message an MRC packet is of, since it may come out of order."});
  walker.take({"immediates", "Immediates", 16, FieldStyle::decimal, "Counts the WRITEs with immediate."});
  walker.take({"msn", "MSN", 16, FieldStyle::decimal, "Counts all messages."});
  if (!has_timestamp) return;
  walker.begin({"TSETH", "tseth", "Timestamp Extended Transport Header", "Lets the requester time the round trip."});
  walker.take(std::array{time_field, time_type_field});
}

void walk_mrc_control(FieldWalker& walker, std::uint8_t opcode, std::size_t size) {
  using namespace wire::op;
  const auto take = [&](const HeaderSpec& header, std::span<const FieldSpec> fields) {
    walker.begin(header);
    walker.take(fields);
  };
  if (opcode == mrc_sack && size >= wire::mrc::Sack::seth_bytes)
    take({"SETH", "seth", "SACK Extended Transport Header",
          "Says which packets have arrived. Only an ACK completes them."},
         seth_fields);
  if (size < inspect::control_payload_bytes(opcode)) return;
  if (opcode == mrc_sack)
    take({"CC state", "cc", "Congestion state", "What the requester's congestion control needs."}, cc_state_fields);
  if (opcode == mrc_nack)
    take({"NETH", "neth", "NACK Extended Transport Header", "Names one packet that must be sent again."}, neth_fields);
  if (opcode == mrc_probe)
    take({"PETH", "peth", "Probe Extended Transport Header",
          "Asks for a SACK, to test a path or after a silence. It uses no PSN."},
         peth_fields);
  if (opcode == mrc_endpoint_request)
    take({"ERTH", "erth", "Endpoint Request Transport Header", "A request to a whole endpoint, on QP 2."}, erth_fields);
  if (opcode == mrc_endpoint_response)
    take({"EETH", "eeth", "Endpoint Extended Transport Header", "Answers an endpoint request."}, eeth_fields);
  if (opcode == telemetry_request || opcode == telemetry_reply) walk_telemetry(walker);
}

}  // namespace uroce::explain

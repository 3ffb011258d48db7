#pragma once

#include <optional>
#include <vector>

#include <uroce/analysis/finding.hpp>
#include <uroce/base/time.hpp>
#include <uroce/wire/address.hpp>
#include <uroce/wire/opcode.hpp>

// A capture, summed up.
namespace uroce::analysis {

struct Delays {
  void add(Duration delay);
  Duration mean() const { return from_seconds(total_seconds / static_cast<double>(count)); }

  std::uint64_t count = 0;
  Duration least{};
  Duration most{};
  double total_seconds = 0;
};

/// The first of wire::Operation, which are the requests, after "unknown".
inline constexpr std::array<std::string_view, 7> operation_keys{"send",      "write", "read",        "compare_swap",
                                                                "fetch_add", "flush", "atomic_write"};

/// All that one host sends to one QP.
struct Direction {
  IpAddress source{};
  IpAddress destination{};
  std::uint32_t dest_qp = 0;

  std::uint64_t first_frame = 0;
  std::uint64_t packets = 0;
  /// Whole requests, each counted once, in the order of `operation_keys`.
  std::array<std::uint64_t, operation_keys.size()> operations{};
  /// Retransmissions are not counted again.
  std::uint64_t payload_bytes = 0;
  /// Packets that came after one with a newer PSN.
  std::uint64_t retransmitted_packets = 0;
  /// Retransmitted packets that the capture had not shown before: they were lost before the capture point, or
  /// reordered.
  std::uint64_t late_packets = 0;
  std::uint64_t psn_gaps = 0;
  std::uint64_t acks = 0;
  std::uint64_t naks = 0;
  std::uint64_t rnr_naks = 0;
  /// What those RNR NAKs asked for.
  Duration rnr_wait{};
  std::uint64_t ce_marks = 0;
  std::uint64_t cnps = 0;
  /// From a request of this direction to its answer.
  Delays round_trips{};
  /// To a CNP of this direction, from the latest CE mark of the other.
  Delays ce_to_cnp{};
  Duration paused{};
};

enum class Pairing : std::uint8_t { none, cm, psns, addresses };
inline constexpr std::array<std::string_view, 4> pairing_keys{"none", "cm", "psns", "addresses"};

struct Connection {
  /// "RC", or nothing if only CNPs were seen.
  std::string_view transport{};
  Pairing pairing = Pairing::none;
  /// The path MTU, or 0 if no packet shows it.
  std::uint32_t mtu = 0;
  /// One or two.
  std::vector<Direction> directions{};
};

struct PauseTotals {
  MacAddress source{};
  unsigned priority = 0;
  std::uint64_t frames = 0;
  Duration paused{};
};

struct Report {
  std::uint64_t errors() const;
  std::uint64_t notes() const;

  std::uint64_t frames = 0;
  /// This includes native InfiniBand frames, and copies.
  std::uint64_t roce_frames = 0;
  std::uint64_t infiniband_frames = 0;
  /// Frames that only show a packet again, at another interface.
  std::uint64_t copies = 0;
  std::uint64_t cm_messages = 0;
  /// Packets with opcodes that only their vendor knows.
  std::uint64_t foreign_packets = 0;
  std::uint64_t unchecked_icrcs = 0;
  Duration duration{};
  double line_rate = 0;
  std::array<std::uint64_t, kind_names.size()> findings{};
  std::vector<Connection> connections{};
  std::vector<PauseTotals> pauses{};
  /// What the analysis had to leave out.
  std::vector<std::string> warnings{};
};

/// "RC 192.0.2.2 QP 0x12 <> 192.0.2.1 QP 0x11, MTU 1024, paired by its CM exchange".
std::string title_of(const Connection& connection);
/// "5 WRITEs, 20480 payload bytes in 20 packets, ...", leaving out what is zero.
std::string describe(const Direction& direction);
std::string describe(const PauseTotals& pauses, double line_rate);
/// "2 errors (1 bad_icrc, 1 malformed), no notes".
std::string verdict_of(const Report& report);

}  // namespace uroce::analysis

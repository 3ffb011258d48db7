#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <uroce/wire/address.hpp>
#include <uroce/wire/drop.hpp>

namespace uroce {

// Where NVIDIA's hw_counters have a name for something, it is used.
#define UROCE_COUNTERS(X)                                                             \
  X(rx_packets, "Frames received")                                                    \
  X(rx_bytes, "Bytes of frames received")                                             \
  X(tx_packets, "Frames sent")                                                        \
  X(tx_bytes, "Bytes of frames sent")                                                 \
  X(zero_copy_packets, "Packets whose payload the NIC read from registered memory")   \
  X(rx_write_requests, "WRITE messages received")                                     \
  X(rx_read_requests, "READ requests received")                                       \
  X(rx_atomic_requests, "Atomic requests received")                                   \
  X(rx_icrc_encapsulated, "Packets with a wrong ICRC, whether dropped or forgiven")   \
  X(psn_resyncs, "Times that a QP adopted the PSN of a peer that was reset")          \
  X(retransmitted_packets, "Request packets and READ or atomic responses sent again") \
  X(out_of_sequence, "Gaps seen in received requests")                                \
  X(duplicate_request, "Request packets received again")                              \
  X(out_of_buffer, "Messages that found no receive posted")                           \
  X(packet_seq_err, "Sequence NAKs received")                                         \
  X(implied_nak_seq_err, "Gaps seen in READ and atomic responses")                    \
  X(local_ack_timeout_err, "ACK timeouts")                                            \
  X(roce_adp_retrans, "Adaptive retransmissions, ahead of the ACK timeout")           \
  X(rnr_nak_retry_err, "RNR NAKs received")                                           \
  X(rnr_wait_ns, "Time that RNR NAKs asked QPs to wait")                              \
  X(req_cqe_error, "Send requests completed with an error")                           \
  X(resp_cqe_error, "Receives completed with an error")                               \
  X(np_ecn_marked_roce_packets, "Packets received with a congestion mark")            \
  X(rx_backlog_marked, "Packets marked here because the receive backlog had grown")   \
  X(np_cnp_sent, "CNPs sent")                                                         \
  X(rp_cnp_handled, "CNPs received and obeyed")                                       \
  X(rp_cnp_ignored, "CNPs received, to which the sender does not react")              \
  X(rx_pause_frames, "PFC frames received")                                           \
  X(tx_pause_frames, "PFC frames sent")                                               \
  X(rx_pause_ns, "Time that the peer kept priorities paused, summed over them")       \
  X(pause_watchdog_events, "Times that the watchdog ended a pause, received or sent") \
  X(early_packets, "Packets that came before an earlier one, and were kept")          \
  X(probes_sent, "Probes of selective recovery and MRC, to a silent peer or path")    \
  X(events_lost, "Asynchronous events lost because the application did not take them")

struct Counters {
#define UROCE_FIELD(name, meaning) std::uint64_t name = 0;
  UROCE_COUNTERS(UROCE_FIELD)
#undef UROCE_FIELD
  std::array<std::uint64_t, drop_reason_count> drops{};

  std::uint64_t dropped(Drop reason) const { return drops[static_cast<std::size_t>(reason)]; }

  bool operator==(const Counters&) const = default;
  Counters& operator+=(const Counters& other);
  /// Adds another lcore of the same port. Each sees every pause, which must count once.
  void add_lcore(const Counters& other);
  Counters& operator-=(const Counters& earlier);

  /// Calls `visit(name, meaning, value)` for all but the drops.
  void for_each(auto&& visit) const {
#define UROCE_VISIT(name, meaning) visit(std::string_view(#name), std::string_view(meaning), name);
    UROCE_COUNTERS(UROCE_VISIT)
#undef UROCE_VISIT
  }
};

/// One QP's part in the counters of the same meaning.
struct QpCounters {
  std::uint64_t retransmitted_packets = 0;
  /// Sequence NAKs, and gaps in responses.
  std::uint64_t naks = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t rnr_naks = 0;
  std::uint64_t rnr_wait_ns = 0;
  std::uint64_t ce_marked = 0;
  std::uint64_t cnps_sent = 0;
  std::uint64_t cnps_received = 0;
  /// What the peer's READs have asked for, without retransmissions.
  std::uint64_t read_bytes = 0;
};

/// One dropped frame.
struct DropRecord {
  Fault fault{};
  /// Whether the frame got far enough for the fields below.
  bool has_bth = false;
  std::uint8_t opcode = 0;
  std::uint32_t qp = 0;
  IpAddress source{};
  IpAddress destination{};
  /// For wrong_source: the QP's peer.
  std::optional<IpAddress> peer{};

  /// "dropped RC WRITE First from 192.0.2.2 to QP 0x11: 4096 bytes of payload, but the QP's path MTU is 1024"
  std::string to_string() const;
};

}  // namespace uroce

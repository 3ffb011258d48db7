#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <uroce/flows/histogram.hpp>
#include <uroce/flows/series.hpp>
#include <uroce/flows/slowdowns.hpp>
#include <uroce/link/aimed_fault.hpp>
#include <uroce/provider/counts.hpp>

// What one host saw of a run. It is plain data, for whoever gathers the hosts' results.
namespace uroce::flows {

/// The payload that has crossed the network in one direction of a flow.
struct Payload {
  void add(Time from, Time to, std::uint64_t bytes, Time warmup) {
    over_time.spread(from, to, bytes);
    if (to > warmup) after_warmup += bytes;
  }

  Series over_time{};
  std::uint64_t after_warmup = 0;
};

struct MessageRecord {
  Operation operation = Operation::write;
  std::uint32_t size = 0;
  Time due{};
  Duration time{};
};

/// One end of one flow. Only the source counts messages; messages, bytes and times leave out the warm-up.
struct FlowTally {
  /// Its place in `Plan::flows`.
  std::uint32_t flow = 0;
  bool is_source = false;
  /// Of this end's QPs, in order.
  std::vector<std::uint32_t> qps{};
  std::uint32_t path_mtu = 0;
  Recovery recovery = Recovery::go_back_n;

  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  /// The time over which they were counted.
  Duration measured{};
  /// Posted and never completed; for a counted flow, also never posted.
  std::uint64_t unfinished = 0;
  /// Those that were due while every QP was busy.
  std::uint64_t waited_for_qp = 0;
  /// In a collective: for how long a WRITE was under way, summed over the QPs.
  Duration writing{};
  /// From when a message was due until it completed.
  Histogram latencies{};
  /// The same for a burst, for all of a counted flow, or for a collective's iteration. Empty if that is one message.
  Histogram completion_times{};
  /// With `Plan::logs_messages`.
  std::vector<MessageRecord> log{};
  /// The sum of the differences between one latency and the next, and their number.
  Duration latency_changes{};
  std::uint64_t latency_change_count = 0;

  /// Towards the destination, and towards the source. With `Plan::has_one_clock`, the end that receives it counts each
  /// packet. Otherwise the source counts each message, over the time for which it was the oldest of its QP.
  Payload pushed{};
  Payload fetched{};
  /// Bits per second that congestion control allows the QPs together; 0 while one of them is not limited.
  Series allowed_rate{};
  /// Summed over the QPs, since the start.
  provider::Counts counts{};

  /// The peer's messages that have taken effect at this end, if it can count them.
  std::optional<std::uint64_t> received{};
  /// Messages or iterations whose data this end has checked and found right.
  std::uint64_t checked = 0;
  bool found_wrong_data = false;
  /// Why this end failed.
  std::string error{};
};

/// One rank of a collective, after the warm-up.
struct RankTally {
  std::uint32_t group = 0;
  std::uint64_t iterations = 0;
  Duration time{};
  /// When it began its first iteration, and when it ended its last.
  std::optional<Time> began{};
  std::optional<Time> finished{};
};

/// What one end of a preflight's flow received.
struct Probe {
  std::uint32_t flow = 0;
  /// From the flow's destination to its source.
  bool is_reverse = false;
  /// The largest payload that was sent, and that arrived.
  std::uint32_t path_mtu = 0;
  std::uint32_t largest = 0;
  bool sent_ecn_is_known = false;
  bool has_class = false;
  std::uint8_t traffic_class = 0;
};

struct HostResult {
  /// From the start until its own flows were done, or until the result was taken.
  Duration elapsed{};
  bool finished = false;
  std::vector<FlowTally> flows{};
  std::vector<RankTally> ranks{};
  Slowdowns slowdowns{};
  /// Those that this host makes, by their place in `Plan::faults`.
  std::vector<std::pair<std::uint32_t, FaultOutcome>> faults{};
  std::vector<Probe> probes{};

  /// Of the device, since the start and since the warm-up.
  provider::Counts counts{};
  provider::Counts measured_counts{};
  Series pause_frames{};
  Series cnps{};
  /// The time in which one poll after another had work. It means nothing in virtual time.
  Duration busy{};

  // Whoever runs the host fills these in, where they are known.
  std::optional<double> cpu_seconds{};
  /// Bits per second of its link.
  std::optional<double> line_rate{};
  std::string machine{};
};

}  // namespace uroce::flows

#pragma once

#include <uroce/flows/host_result.hpp>

namespace uroce::results {

/// One direction of a simulated link, with the queue that feeds it.
struct LinkResult {
  std::string from;
  std::string to;
  /// The same in the fabric's numbers, in which the plan's hosts come first.
  std::uint32_t from_node = 0;
  std::uint32_t to_node = 0;
  /// The mean after the warm-up.
  double bits_per_second = 0;
  /// After the warm-up, with preamble, FCS and gap.
  std::uint64_t measured_wire_bytes = 0;
  /// `dropped_packets`, `ecn_marks`, `trimmed_packets`, `pause_frames` (sent by `from`), `paused_ns` (by `to`),
  /// `watchdog_events`.
  provider::Counts counts{};
  flows::Series queue_bytes{};
  flows::Series pause_frames{};
  /// The link whose queue at `to` made that pause this one.
  std::optional<std::uint32_t> pause_cause{};
  /// What it would have carried of the streams that a hash sent here or to its alternatives, with an even spread.
  double even_bytes = 0;
};

/// The data that one QP was sent, and its way.
struct StreamResult {
  std::uint32_t destination = 0;
  std::uint32_t qp = 0;
  std::uint64_t bytes = 0;
  std::vector<std::uint32_t> links{};
  /// Those among them that a hash chose.
  std::vector<std::uint32_t> hashed_links{};
  /// Otherwise its packets took several paths, and `links` has only the first and the last.
  bool is_whole = true;
};

/// What only a simulation can see.
struct NetworkResult {
  std::vector<LinkResult> links{};
  std::vector<StreamResult> streams{};
  /// By cause.
  provider::Counts drops{};
  flows::Series dropped_packets{};
};

/// One direction between two hosts, in one class.
struct ProbedPath {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::uint8_t traffic_class = 0;
  /// Nothing if the preflight did not get that far, and then perhaps why not.
  std::optional<flows::Probe> seen{};
  std::string error{};
};

/// What whoever ran the hosts has gathered of one run.
struct RunResult {
  /// Where it ran: "simulated" is the only one in virtual time.
  std::string medium;
  /// By the plan's hosts. Nothing for one that died, or never started.
  std::vector<std::optional<flows::HostResult>> hosts{};
  std::optional<NetworkResult> network{};
  /// Of all processes. Without it, the hosts' own are added up.
  std::optional<double> cpu_seconds{};
  bool interrupted = false;
  /// Why the run as a whole failed, such as hosts that could not connect.
  std::string error{};
  std::vector<ProbedPath> preflight{};

  bool is_simulated() const { return medium == "simulated"; }
};

/// For sending a host's result to another process of the same version.
std::vector<std::uint8_t> encode(const flows::HostResult& result);
/// Throws std::runtime_error unless the bytes are a result of that plan.
flows::HostResult decode(Bytes bytes, const flows::Plan& plan);

/// "NAME (CPU model, 8 CPUs, Linux 6.1.0)".
std::string describe_machine();
/// What this process has used so far, on all its threads.
double process_cpu_seconds();
double thread_cpu_seconds();

}  // namespace uroce::results

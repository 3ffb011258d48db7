#pragma once

#include <nlohmann/json_fwd.hpp>

#include <uroce/daemon/drop_log.hpp>

namespace uroce::daemon {

struct QpStatus {
  std::uint32_t number = 0;
  QpType type = QpType::rc;
  QpAttributes attributes{};
  Psn expected_psn{};
  Psn send_psn{};
  /// "fixed", "region", "nvme" or "bench".
  std::string_view service{};
  std::string region{};
  std::string subsystem{};
};

// The counters of the daemon's own services.
#define UROCE_SERVICE_COUNTERS(X)                                                                           \
  X(published_events, "Receive completions published")                                                      \
  X(refused_requests, "Connections, runs and datagrams refused by an allow list or a limit")                \
  X(qp_rearms, "Times that a fixed QP was made ready again after an error")                                 \
  X(bench_runs, "Benchmark runs that have ended")                                                           \
  X(failed_bench_runs, "Benchmark runs that failed")                                                        \
  X(json_overruns, "Completions left out of the JSON file because its disk was slow or failed")             \
  X(record_overruns, "Payloads left out of the record file because its buffer was full or its disk failed") \
  X(write_errors, "Failed writes to the JSON or record file")                                               \
  X(programs_attached, "Programs that have attached")                                                       \
  X(program_tx_packets, "Frames of attached programs sent to the wire")                                     \
  X(program_rx_packets, "Frames given to attached programs")                                                \
  X(program_refused_packets, "Frames that attached programs were not allowed to send")                      \
  X(program_overruns, "Frames dropped because a program's ring was full")                                   \
  X(reloads, "Reloads that took effect")                                                                    \
  X(failed_reloads, "Reloads that were refused")

struct ServiceCounters {
#define UROCE_FIELD(name, meaning) std::uint64_t name = 0;
  UROCE_SERVICE_COUNTERS(UROCE_FIELD)
#undef UROCE_FIELD

  ServiceCounters& operator+=(const ServiceCounters& other) {
#define UROCE_ADD(name, meaning) name += other.name;
    UROCE_SERVICE_COUNTERS(UROCE_ADD)
#undef UROCE_ADD
    return *this;
  }

  void for_each(auto&& visit) const {
#define UROCE_VISIT(name, meaning) visit(std::string_view(#name), std::string_view(meaning), name);
    UROCE_SERVICE_COUNTERS(UROCE_VISIT)
#undef UROCE_VISIT
  }
};

struct LcoreStatus {
  unsigned cpu = 0;
  std::size_t port = 0;
  bool link_up = false;
  bool zero_copy = false;
  Counters counters{};
  LinkLosses link{};
  ServiceCounters services{};
  std::size_t qp_count = 0;
  std::size_t key_count = 0;
  std::size_t region_connections = 0;
  std::size_t bench_clients = 0;
  std::size_t nvme_queues = 0;
  std::size_t programs = 0;
  // Only when asked for.
  std::vector<QpStatus> qps{};
  std::vector<TimedDrop> recent_drops{};
};

struct PortStatus {
  MacAddress mac{};
  std::uint32_t mtu = 0;
  std::vector<Subnet> addresses{};
  std::string zero_copy_obstacle{};
};

/// The whole daemon at one moment.
struct Status {
  std::shared_ptr<const Settings> settings{};
  Duration uptime{};
  std::vector<PortStatus> ports{};
  std::string metrics_url{};
  std::string reload_error{};
  std::string event_ring_error{};
  /// Those that belong to no lcore.
  ServiceCounters services{};
  std::map<IpAddress, PeerQuotas::Usage> peers{};
  TrafficTotals::Totals traffic{};
  std::vector<LcoreStatus> lcores{};

  /// The counts of one port's lcores.
  LcoreStatus total_of(std::size_t port) const;
  /// The counts of all lcores, and `services`. Its link is up if every port's is.
  LcoreStatus total() const;
  /// A sentence for each thing that keeps the daemon from serving what its file says.
  std::vector<std::string> faults() const;
  nlohmann::ordered_json to_json() const;
  /// In Prometheus's text format.
  std::string to_metrics() const;
};

}  // namespace uroce::daemon

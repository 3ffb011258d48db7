#pragma once

#include <uroce/flows/copy.hpp>
#include <uroce/flows/plan.hpp>
#include <uroce/host/host.hpp>
#include <uroce/ports/path_set.hpp>
#include <uroce/results/report.hpp>

// What `uroce put` and `uroce get` run.
namespace uroce::jobs {

struct CopyResult {
  double gigabits_per_second() const {
    return elapsed > Duration{} ? 8 * static_cast<double>(bytes) / static_cast<double>(elapsed.count()) : 0;
  }
  std::string report_text() const;
  Json report_json() const;

  bool is_read = false;
  bool is_acknowledged = false;
  bool is_durable = false;
  std::uint64_t bytes = 0;
  Duration elapsed{};
  std::uint64_t retransmitted_packets = 0;
  std::vector<ports::PathReport> paths{};
};

struct CopyJob {
  flows::CopyRequest request{};
  /// The connection and the rate, for all paths together.
  flows::Group flow{};
  std::vector<IpAddress> peers{};
  /// Of the connection manager.
  std::uint16_t port = 0;
};

/// Copies over every lcore and path, and shows its progress on a terminal. Throws std::runtime_error if it fails on all
/// paths, or a stop signal comes.
CopyResult run_copy(std::span<const HostOptions> ports, const CopyJob& job);

}  // namespace uroce::jobs

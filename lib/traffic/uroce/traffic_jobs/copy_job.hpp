#pragma once

#include <uroce/flows/copier.hpp>
#include <uroce/host/host.hpp>
#include <uroce/results/report.hpp>

// What `uroce put` and `uroce get` run.
namespace uroce::jobs {

struct CopyResult {
  double gigabits_per_second() const {
    return elapsed > Duration{} ? 8 * static_cast<double>(bytes) / static_cast<double>(elapsed.count()) : 0;
  }
  std::string report_line() const;
  Json report_json() const;

  bool is_read = false;
  bool is_acknowledged = false;
  bool is_durable = false;
  std::uint64_t bytes = 0;
  Duration elapsed{};
  std::uint64_t retransmitted_packets = 0;
};

/// Runs a plan whose one flow has a `flows::Copy`, and shows its progress on a terminal. Throws std::runtime_error if
/// it fails, or a stop signal comes.
CopyResult run_copy(const HostOptions& options, const flows::Plan& plan);

}  // namespace uroce::jobs

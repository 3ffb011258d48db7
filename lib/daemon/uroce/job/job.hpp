#pragma once

#include <filesystem>
#include <optional>

#include <uroce/job/foreground_program.hpp>
#include <uroce/job/private_daemon.hpp>
#include <uroce/json/json.hpp>

// `uroce run`: an unmodified RDMA program and its children, on uroce's libibverbs and a daemon's port.
namespace uroce::job {

struct JobOptions {
  std::vector<std::string> command{};
  /// Starts a daemon that no other job sees.
  bool is_private = false;
  /// With one, the job joins or starts a private daemon on that link, whatever other daemons there are.
  DaemonLink link{};
  /// The control socket of the uroced to join. By default it is looked for, and a private daemon is the last resort.
  std::optional<std::filesystem::path> socket{};
  std::optional<std::filesystem::path> statistics_file{};
  std::optional<std::filesystem::path> capture_file{};
  /// As `Impairment::parse` reads it.
  std::optional<std::string> impairment{};
  bool is_verbose = false;
  bool is_strict = false;
  /// Throws if the program succeeds with fewer bytes of frames moved.
  std::optional<std::uint64_t> required_bytes{};
  /// Fills `JobResult::statistics` even if no other option needs the counters.
  bool wants_statistics = false;
  OnNote on_note = [](std::string_view) {};
};

struct JobResult {
  /// The program's, from `waitpid`.
  int status = 0;
  Json statistics;
};

/// Throws std::invalid_argument for a file that cannot be written, and std::runtime_error for other failures.
JobResult run_job(const JobOptions& options);

}  // namespace uroce::job

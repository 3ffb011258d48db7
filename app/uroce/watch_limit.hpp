#pragma once

#include <chrono>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>

#include "port_arguments.hpp"

namespace uroce::cli {

inline Option socket_option() {
  return {"--socket", "PATH", "The daemon's control socket (this user's, else the system's)"};
}

/// When a command that watches a daemon ends: at Ctrl-C, or after --count or --duration.
class WatchLimit {
 public:
  static std::vector<Option> options(const std::string& things) {
    return {{"-n,--count", "COUNT", "Stop after this many " + things},
            {"-D,--duration", "SECONDS", "Stop after this long"},
            socket_option()};
  }

  /// Throws std::invalid_argument as the constructor would, but catches no signal.
  static void check(const Arguments& arguments) {
    integer_in(arguments, "--count", 1, UINT64_MAX);
    arguments.parsed("--duration", parse_seconds);
  }

  explicit WatchLimit(const Arguments& arguments)
      : most_(integer_in(arguments, "--count", 1, UINT64_MAX).value_or(UINT64_MAX)),
        duration_(arguments.parsed("--duration", parse_seconds).value_or(Duration{})) {
    catch_stop_signals();
  }

  std::uint64_t left() const { return most_ - counted_; }
  std::uint64_t counted() const { return counted_; }
  void count(std::uint64_t things) { counted_ += things; }
  bool reached() const {
    return left() == 0 || stop_requested != 0 ||
           (duration_ > Duration{} && std::chrono::steady_clock::now() - start_ >= duration_);
  }

 private:
  std::uint64_t most_;
  std::uint64_t counted_ = 0;
  Duration duration_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace uroce::cli

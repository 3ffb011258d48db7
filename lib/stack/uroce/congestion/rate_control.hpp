#pragma once

#include <cstdint>
#include <memory>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>

namespace uroce {

/// The sender's side of DCQCN. The defaults are the paper's (Zhu et al., SIGCOMM 2015), whose symbols are given.
struct DcqcnSettings {
  /// g: how far one update moves alpha.
  double gain = 1.0 / 256;
  double initial_alpha = 1;
  /// K: alpha decays after each such time without a CNP.
  Duration alpha_period = std::chrono::microseconds(55);
  /// Alpha rises once per period that had a CNP, and not at each CNP.
  bool periodic_alpha = false;

  /// A cut takes alpha times this off the rate, but leaves at least `least_kept` of it, and `min_rate`.
  double cut = 0.5;
  double least_kept = 0;
  double min_rate = 1e6;
  Duration cut_interval{};
  /// Every cut makes the current rate the target. Otherwise only the first after an increase does.
  bool clamp_target = true;

  /// T and B: each such time, and each such number of bytes sent, raises the rate.
  Duration increase_period = std::chrono::microseconds(55);
  std::uint64_t increase_bytes = 10'000'000;
  /// F: the steps that only close in on the target.
  std::uint32_t fast_recovery_steps = 5;
  /// Rai and Rhai, in bits per second.
  double additive_increase = 40e6;
  double hyper_increase = 200e6;

  /// NVIDIA's published defaults.
  static DcqcnSettings connectx();
};

struct CongestionSettings {
  enum class Algorithm : std::uint8_t { none, dcqcn };

  Algorithm algorithm = Algorithm::dcqcn;
  DcqcnSettings dcqcn{};

  bool enabled() const { return algorithm != Algorithm::none; }
  /// Throws std::invalid_argument.
  void validate() const;
};

namespace congestion {

/// Chooses one QP's rate. It is called once per turn while it limits the rate, and else only for a CNP.
class RateControl : Pinned {
 public:
  virtual ~RateControl() = default;

  virtual void on_cnp(Time now) = 0;
  /// Also runs the timers that are due, so `bytes` may be 0.
  virtual void on_sent(std::uint64_t bytes, Time now) = 0;
  /// Bits per second, or 0 for no limit.
  virtual double rate() const = 0;
  /// When the rate next changes by itself.
  virtual Time deadline() const = 0;
};

/// Null for `none`.
std::unique_ptr<RateControl> make_rate_control(const CongestionSettings& settings, double line_rate);

}  // namespace congestion
}  // namespace uroce

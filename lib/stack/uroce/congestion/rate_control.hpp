#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>
#include <uroce/wire/telemetry.hpp>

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
  /// A place in `congestion::algorithm_names`. `named` finds the others.
  enum class Algorithm : std::uint8_t { none, dcqcn };

  /// Throws std::invalid_argument if there is no such algorithm.
  static Algorithm named(std::string_view name);

  Algorithm algorithm = Algorithm::dcqcn;
  DcqcnSettings dcqcn{};
  /// The round trip of the fabric's longest path when it is idle. With 0, an algorithm uses the least that it has seen.
  Duration base_rtt{};
  /// Those of all algorithms in turn. With 0, one has its default.
  std::array<double, 32> parameters{};
  /// Whether the user named the algorithm. If not, MRC uses NSCC in place of DCQCN.
  bool is_chosen = false;

  bool enabled() const { return algorithm != Algorithm::none; }
  bool uses_ecn() const;
  bool uses_acks() const;
  /// Sets an algorithm's parameter: in seconds, bits per second, or as a plain number.
  void set(std::string_view parameter, double value);
  /// Throws std::invalid_argument.
  void validate() const;
};

namespace congestion {

/// What one ACK tells a sender.
struct Ack {
  /// Newly known to have arrived, and still under way.
  std::uint64_t bytes = 0;
  std::uint64_t bytes_in_flight = 0;
  /// When the packet that it answers was sent, unless that was sent twice.
  std::optional<Time> sent_at{};
  /// A switch has marked a packet since the last ACK.
  bool is_marked = false;
};

/// Chooses one QP's rate and window. An algorithm overrides the events that it reacts to.
class RateControl : Pinned {
 public:
  virtual ~RateControl() = default;

  virtual void on_cnp(Time /*now*/) {}
  /// Once per turn while it limits the rate. It also runs the timers that are due, so `bytes` may be 0.
  virtual void on_sent(std::uint64_t /*bytes*/, Time /*now*/) {}
  // These two need `Algorithm::uses_acks`.
  virtual void on_ack(const Ack& /*ack*/, Time /*now*/) {}
  virtual void on_loss(std::uint64_t /*bytes*/, std::uint64_t /*bytes_in_flight*/, Time /*now*/) {}
  /// The state of each switch port on the path. It needs `Algorithm::uses_telemetry`.
  virtual void on_telemetry(std::span<const wire::Telemetry::Hop> /*hops*/, Time /*sent_at*/, Time /*now*/) {}

  /// Bits per second, or 0 for no limit.
  virtual double rate() const { return 0; }
  /// The bytes that may be in flight, or 0 for no limit. One packet always may.
  virtual double window() const { return 0; }
  /// When the rate next changes by itself.
  virtual Time deadline() const { return never; }
};

/// A key of the `congestion` settings.
struct Parameter {
  enum class Unit : std::uint8_t { share, count, time, rate };

  std::string_view name;
  Unit unit;
};

/// What an algorithm knows when its QP connects.
struct Start {
  /// Its parameter at this place, if the user has set it.
  double parameter_or(std::size_t place, double otherwise) const {
    return parameters[place] > 0 ? parameters[place] : otherwise;
  }
  /// In seconds. With none set, it is a guess for the first round trip.
  double base_rtt() const { return settings.base_rtt > Duration{} ? to_seconds(settings.base_rtt) : 12e-6; }

  const CongestionSettings& settings;
  std::span<const double> parameters;
  /// Bits per second.
  double line_rate;
  std::uint32_t mtu;
};

/// Each algorithm's file defines one of these, and meson.build lists their names.
struct Algorithm {
  template <typename Control>
  static std::unique_ptr<RateControl> make_a(const Start& start) {
    return std::make_unique<Control>(start);
  }

  std::string_view name;
  std::unique_ptr<RateControl> (*make)(const Start&) = nullptr;
  /// Whether packets leave ECN-capable.
  bool uses_ecn = false;
  /// RC packets then all ask for an ACK, and each is timed.
  bool uses_acks = false;
  bool uses_telemetry = false;
  std::span<const Parameter> parameters{};
};

/// By `CongestionSettings::Algorithm`.
std::span<const Algorithm> all_algorithms();
std::vector<std::string_view> algorithm_names();
inline const Algorithm& algorithm_of(const CongestionSettings& settings) {
  return all_algorithms()[static_cast<std::size_t>(settings.algorithm)];
}

/// Null for `none`.
std::unique_ptr<RateControl> make_rate_control(const CongestionSettings& settings, double line_rate, std::uint32_t mtu);

}  // namespace congestion
}  // namespace uroce

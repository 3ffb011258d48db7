#pragma once

#include <array>
#include <string_view>

#include <uroce/wire/pause.hpp>

namespace uroce {

/// Ends a pause that has held traffic back for `detection`, and takes no other for `recovery`.
struct PauseWatchdog {
  /// 0 turns the watchdog off.
  Duration detection = std::chrono::milliseconds(100);
  Duration recovery = std::chrono::milliseconds(100);
};

/// An endpoint's priority flow control.
struct PfcSettings {
  /// A bit for each lossless priority. With none, PFC is off.
  std::uint8_t priorities = 0;
  /// Of each priority's received bytes that wait for the engine: pause the peer above `xoff`, let it resume at `xon`,
  /// and drop above `xoff + headroom`.
  std::uint64_t xoff = 512 << 10;
  std::uint64_t xon = 256 << 10;
  std::uint64_t headroom = 4 << 20;
  /// For the pauses that it receives, and for those that it sends.
  PauseWatchdog watchdog{};

  /// Throws std::invalid_argument.
  void validate() const;
};

/// A bit for each priority in "3", "3+4", "3,4" or "none". Throws std::invalid_argument.
std::uint8_t parse_priorities(std::string_view text);

namespace congestion {

/// Which priorities the other end of a link has paused. Every set of priorities is a bit for each.
class PauseGate {
 public:
  PauseGate(std::uint8_t lossless, PauseWatchdog watchdog) : lossless_(lossless), watchdog_(watchdog) {}

  /// Call `advance` first if it is due.
  void on_pause(const wire::Pause& pause, double bits_per_second, Time now);
  /// Ends the pauses and recoveries that are over. Returns the priorities on which the watchdog has just fired, which
  /// it does only where traffic is `waiting`.
  unsigned advance(unsigned waiting, Time now);
  Time deadline() const { return deadline_; }

  unsigned paused() const { return paused_; }
  /// Pauses are ignored here, because the watchdog has fired.
  unsigned recovering() const { return recovering_; }
  /// Summed over the priorities, up to the last call.
  Duration time_paused() const { return time_paused_; }

 private:
  void account(Time now);
  void find_deadline();

  unsigned lossless_;
  unsigned paused_ = 0;
  unsigned recovering_ = 0;
  Time deadline_ = never;
  PauseWatchdog watchdog_;
  /// The end of the pause, or of the recovery.
  std::array<Time, wire::priority_count> until_{};
  std::array<Time, wire::priority_count> check_at_{};
  Time accounted_until_{};
  Duration time_paused_{};
};

}  // namespace congestion
}  // namespace uroce

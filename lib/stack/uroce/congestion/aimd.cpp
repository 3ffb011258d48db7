// The simplest algorithm, and a file to start your own from. A mark or a loss shrinks the window, at most once per
// round trip. Otherwise it grows by a packet per round trip.
#include <algorithm>

#include "rate_control.hpp"

namespace uroce::congestion::algorithms {
namespace {

constexpr std::array aimd_parameters{Parameter{"kept", Parameter::Unit::share}};

class Aimd final : public RateControl {
 public:
  explicit Aimd(const Start& start)
      : kept_(start.parameter_or(0, 0.5)), mtu_(start.mtu), window_(start.line_rate / 8 * start.base_rtt() + mtu_) {}

  void on_ack(const Ack& ack, Time /*now*/) override {
    const auto bytes = static_cast<double>(ack.bytes);
    until_next_cut_ -= bytes;
    if (ack.is_marked)
      cut();
    else
      window_ += mtu_ * bytes / window_;
  }

  void on_loss(std::uint64_t /*bytes*/, std::uint64_t /*bytes_in_flight*/, Time /*now*/) override { cut(); }

  double window() const override { return window_; }

 private:
  void cut() {
    if (until_next_cut_ > 0) return;
    until_next_cut_ = window_;
    window_ = std::max(window_ * kept_, mtu_);
  }

  double kept_;
  double mtu_;
  double window_;
  double until_next_cut_ = 0;
};

}  // namespace

extern constexpr Algorithm aimd{.name = "aimd",
                                .make = Algorithm::make_a<Aimd>,
                                .uses_ecn = true,
                                .uses_acks = true,
                                .parameters = aimd_parameters};

}  // namespace uroce::congestion::algorithms

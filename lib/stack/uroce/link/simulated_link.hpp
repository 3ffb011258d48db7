#pragma once

#include <utility>

#include <uroce/link/delay_line.hpp>

namespace uroce {

struct CableSettings {
  double bits_per_second = 100e9;
  Duration delay = std::chrono::microseconds(1);
  std::uint32_t mtu = 4200;
};

/// One end of a cable in virtual time. Frames take as long as they would on a wire, to a fraction of a nanosecond.
class SimulatedLink : public Link {
 public:
  using Pair = std::pair<std::unique_ptr<Link>, std::unique_ptr<Link>>;
  /// The ends have the MAC addresses 02:00:00:00:00:01 and :02.
  static Pair make_pair(const CableSettings& settings = {});

  SimulatedLink(const CableSettings& settings, MacAddress mac, std::shared_ptr<DelayLine> inbound,
                std::shared_ptr<DelayLine> outbound)
      : settings_(settings), mac_(mac), inbound_(std::move(inbound)), outbound_(std::move(outbound)) {}

  MacAddress mac() const override { return mac_; }
  std::uint32_t mtu() const override { return settings_.mtu; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override { return std::min(inbound_->deadline(), refused_ ? idle_at_ : never); }
  double bits_per_second() const override { return settings_.bits_per_second; }
  LinkLosses losses() const override { return losses_; }

 private:
  CableSettings settings_;
  MacAddress mac_;
  std::shared_ptr<DelayLine> inbound_;
  std::shared_ptr<DelayLine> outbound_;
  StagingBuffers staging_;
  LinkLosses losses_;
  /// The last bit leaves `idle_fraction_` of a nanosecond after `idle_at_`.
  Time idle_at_{};
  double idle_fraction_ = 0;
  /// The sender may have more, and must be woken when the wire is free.
  bool refused_ = false;
};

}  // namespace uroce

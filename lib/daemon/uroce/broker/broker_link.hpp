#pragma once

#include <uroce/broker/broker.hpp>

namespace uroce::broker {

/// Shares an lcore's link with attached programs: their frames go to the broker, and the engine sees the rest.
class BrokerLink : public LinkWrapper {
 public:
  using LinkWrapper::LinkWrapper;

  /// If the engine and a program have a QP with the same number, the engine gets its frames.
  Broker& open(FileDescriptor listener, BrokerSetup setup, control::Channel& channel, engine::Engine& engine) {
    setup.wire = &inner();
    setup.congestion = engine.congestion_profile();
    engine_ = &engine;
    Broker& broker = broker_.emplace(std::move(listener), std::move(setup), channel);
    inner().observe_unreachable([&broker](const IpAddress& host) { broker.forwarder().on_unreachable(host); });
    return broker;
  }

  std::span<const Frame> receive(Time now) override {
    const std::span<const Frame> frames = inner().receive(now);
    if (!broker_) return frames;
    Forwarder& forwarder = broker_->forwarder();
    std::ranges::copy(frames, kept_.begin());
    const std::size_t kept = broker_->program_count() == 0
                                 ? frames.size()
                                 : forwarder.deliver(std::span(kept_).first(frames.size()), engine_, now);
    forwarder.pauses = {.paused = engine_->paused_priorities(forwarder.pauses.waiting)};
    due_ = broker_->poll(now);
    if (due_ <= now || kept != frames.size()) busy_until_ = now + linger;
    if (now < busy_until_) due_ = now;
    return std::span(kept_).first(kept);
  }

  std::span<Frame> reserve(Time now) override { return inner().reserve(now); }
  void send(std::size_t count, Time now) override { inner().send(count, now); }
  ZeroCopyList* zero_copy_list() override { return inner().zero_copy_list(); }
  Time deadline() const override { return std::min(due_, LinkWrapper::deadline()); }
  void prepare_to_sleep(SleepPlan& plan) override {
    inner().prepare_to_sleep(plan);
    if (broker_) broker_->prepare_to_sleep(plan);
  }

 private:
  /// The engine does not see programs' frames, so the link keeps the lcore polling for this long after the last one.
  static constexpr Duration linger = std::chrono::milliseconds(10);

  std::optional<Broker> broker_;
  engine::Engine* engine_ = nullptr;
  std::array<Frame, max_burst> kept_;
  Time due_ = never;
  Time busy_until_{};
};

}  // namespace uroce::broker

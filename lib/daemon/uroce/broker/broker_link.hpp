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
    return broker_.emplace(std::move(listener), std::move(setup), channel);
  }

  std::span<const Frame> receive(Time now) override {
    const std::span<const Frame> frames = inner().receive(now);
    if (!broker_) return frames;
    broker_->pauses() = {.paused = engine_->paused_priorities(broker_->pauses().waiting)};
    due_ = broker_->poll(now);
    if (due_ <= now) busy_until_ = now + linger;
    if (now < busy_until_) due_ = now;
    if (broker_->program_count() == 0) return frames;

    std::size_t count = 0;
    for (const Frame& frame : frames) {
      if (!wire::parse_frame(frame.bytes(), packet_) && engine_->find_qp(packet_.headers.dest_qp) == nullptr &&
          broker_->deliver(packet_, frame.bytes(), now)) {
        due_ = now;
        busy_until_ = now + linger;
      } else {
        kept_.at(count++) = frame;
      }
    }
    return std::span(kept_).first(count);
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
  wire::Packet packet_;
  std::array<Frame, max_burst> kept_;
  Time due_ = never;
  Time busy_until_{};
};

}  // namespace uroce::broker

#pragma once

#include <functional>

#include <uroce/link/link.hpp>

namespace uroce {

/// Shows every frame that passes to an observer: a capture file, or the demo's ladder.
class TapLink : public LinkWrapper {
 public:
  using Observer = std::function<void(Bytes frame, Direction direction, Time now)>;

  TapLink(std::unique_ptr<Link> inner, Observer observer)
      : LinkWrapper(std::move(inner)), observer_(std::move(observer)) {}

  /// An empty observer stops the watching.
  void set_observer(Observer observer) { observer_ = std::move(observer); }

  std::span<const Frame> receive(Time now) override {
    const std::span<const Frame> frames = inner().receive(now);
    show(frames, Direction::received, now);
    return frames;
  }

  std::span<Frame> reserve(Time now) override { return reserved_ = inner().reserve(now); }

  ZeroCopyList* zero_copy_list() override { return observer_ ? nullptr : inner().zero_copy_list(); }

  void send(std::size_t count, Time now) override {
    show(reserved_.first(count), Direction::sent, now);
    inner().send(count, now);
  }

 private:
  void show(std::span<const Frame> frames, Direction direction, Time now) {
    if (!observer_) return;
    for (const Frame& frame : frames) observer_(frame.bytes(), direction, now);
  }

  Observer observer_;
  std::span<Frame> reserved_;
};

}  // namespace uroce

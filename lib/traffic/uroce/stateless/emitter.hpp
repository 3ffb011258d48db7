#pragma once

#include <uroce/engine/engine.hpp>

// Sending RoCE frames with no connection, and with no regard for what comes back.
namespace uroce::stateless {

class FrameSource : Pinned {
 public:
  struct Next {
    /// From the start of the run.
    Duration due{};
    std::uint32_t payload_bytes = 0;
    std::uint8_t priority = 0;
  };

  virtual ~FrameSource() = default;
  /// Nothing at the end.
  virtual std::optional<Next> peek() = 0;
  /// Builds the frame that `peek` told of, and returns its size.
  virtual std::uint32_t build(std::uint8_t* frame) = 0;
};

struct Schedule {
  // With neither rate, the source's own times hold.
  double payload_bits_per_second = 0;
  double frames_per_second = 0;
  Duration duration = Duration::max();
};

struct Emitted {
  std::uint64_t frames = 0;
  std::uint64_t frame_bytes = 0;
  std::uint64_t payload_bytes = 0;
  Duration elapsed{};
};

/// Sends a source's frames on an engine's first link, and obeys the pauses that the engine does.
class Emitter {
 public:
  /// A link that takes nothing for this long ends the run, with std::runtime_error.
  static constexpr Duration stall_timeout = std::chrono::seconds(5);

  Emitter(engine::Engine& engine, FrameSource& source, const Schedule& schedule)
      : engine_(engine), source_(source), schedule_(schedule) {}

  /// Returns when it next needs calling.
  Time step(Time now);
  bool finished() const { return finished_; }
  const Emitted& emitted() const { return emitted_; }

 private:
  /// Under a rate a frame leaves at the end of its share of time, so that a run of any length has that rate.
  Duration due(const FrameSource::Next& next) const;

  engine::Engine& engine_;
  FrameSource& source_;
  Schedule schedule_;
  Emitted emitted_;
  Time start_ = never;
  Time blocked_since_ = never;
  bool finished_ = false;
};

}  // namespace uroce::stateless

#pragma once

#include <functional>
#include <map>

#include <uroce/craft/message.hpp>
#include <uroce/inspect/capture_reader.hpp>

namespace uroce::craft {

/// "3", "5-7", or "all". Frames count from 1.
struct FrameRange {
  /// A list with commas. Throws std::invalid_argument.
  static std::vector<FrameRange> parse_list(std::string_view text);

  bool has(std::uint64_t number) const { return number >= first && number <= last; }

  std::uint64_t first = 1;
  std::uint64_t last = UINT64_MAX;
};

/// Drops, repeats, alters, cuts and delays a capture's frames as they pass. Frames keep their original numbers
/// throughout. Every call throws std::invalid_argument.
class CaptureEditor {
 public:
  using Sink = std::function<void(const inspect::CapturedFrame&)>;

  explicit CaptureEditor(Sink sink) : sink_(std::move(sink)) {}

  /// "FRAMES".
  void drop(std::string_view text) { add(Change::drop, text); }
  void duplicate(std::string_view text) { add(Change::duplicate, text); }
  /// "FRAMES:FIELD=VALUE,...".
  void alter(std::string_view text);
  /// "FRAMES:BYTES".
  void snap(std::string_view text);
  /// "FRAME:LATER" puts the first after the second.
  void reorder(std::string_view text);

  void pass(inspect::CapturedFrame frame);
  /// Passes every frame. With `adds_times`, for hex, those that have no time are put 1 µs apart.
  void pass_capture(inspect::CaptureReader& reader, bool adds_times);
  /// Builds the message, and passes its frames 1 µs apart.
  void pass_message(const MessagePlan& plan);
  /// Refuses changes that named a frame or a field that the capture lacks.
  void finish() const;

 private:
  enum class Change : std::uint8_t { drop, duplicate, alter, snap };
  struct Rule {
    Change change;
    std::vector<FrameRange> frames;
    Alteration alteration{{}};
    std::size_t snap_length = 0;
  };
  struct Held {
    inspect::CapturedFrame frame;
    std::vector<std::uint8_t> bytes;
    unsigned copies;
  };

  Rule& add(Change change, std::string_view frames);
  void release(std::uint64_t after, Time time);

  Sink sink_;
  std::vector<Rule> rules_;
  /// From a frame to the one that it is to follow.
  std::map<std::uint64_t, std::uint64_t> delays_;
  std::multimap<std::uint64_t, Held> held_;
  std::uint64_t highest_named_ = 0;
  std::uint64_t passed_ = 0;
};

}  // namespace uroce::craft

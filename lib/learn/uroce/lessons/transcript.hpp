#pragma once

#include <uroce/lessons/facts.hpp>

// The events of a lesson's run, with the lesson's remarks on them.
namespace uroce::lessons {

/// A frame, or something that happened in a host.
struct Event {
  bool is_frame() const { return !frame.empty(); }

  Time time{};
  /// A one-line description that uroce generates.
  std::string text{};
  Facts facts{};
  std::vector<std::uint8_t> frame{};
  /// Why its receiver discarded it.
  std::string discard_reason{};
  /// The lesson's own words.
  std::vector<std::string> remarks{};
  bool shows_headers = false;
  /// False where it only repeats earlier ones.
  bool shown = true;
};

struct StepRecord {
  std::string text{};
  bool is_set_up = false;
  std::vector<Event> events{};
  Time start{};
  /// Each is about one connection, or about the fabric.
  std::vector<Facts> samples{};
  /// The facts of the event "end".
  Facts totals{};
  std::vector<std::string> remarks{};
};

struct Transcript {
  std::vector<std::string> host_names{};
  /// "client is 192.0.2.1, server is 192.0.2.2".
  std::string host_addresses{};
  /// One for each step that was begun.
  std::vector<StepRecord> steps{};
  /// Why the run was cut short, if it was.
  std::string error{};
};

}  // namespace uroce::lessons

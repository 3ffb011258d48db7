#pragma once

#include <uroce/lessons/facts.hpp>

// What happened in a run of a lesson, and what is said of it.
namespace uroce::lessons {

/// A frame, or something that happened in a host.
struct Entry {
  bool is_frame() const { return !frame.empty(); }

  Time time{};
  /// One line, as the program puts it.
  std::string text{};
  Facts facts{};
  std::vector<std::uint8_t> frame{};
  /// Why its receiver discarded it.
  std::string fate{};
  /// The lesson's own words.
  std::vector<std::string> remarks{};
  bool shows_headers = false;
  /// False where it only repeats earlier ones.
  bool shown = true;
};

struct Scene {
  std::string text{};
  bool is_set_up = false;
  std::vector<Entry> entries{};
  /// Those of the event "end".
  Facts totals{};
  std::vector<std::string> remarks{};
};

struct Transcript {
  std::vector<std::string> host_names{};
  /// "client is 192.0.2.1, server is 192.0.2.2".
  std::string host_addresses{};
  /// One for each step that was begun.
  std::vector<Scene> scenes{};
  /// Why the run was cut short, if it was.
  std::string error{};
};

}  // namespace uroce::lessons

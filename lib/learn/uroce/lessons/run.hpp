#pragma once

#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/transcript.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::lessons {

/// A run stops, with an error, at either of these.
struct RunLimits {
  /// Frames, completions and so on.
  std::size_t events = 20'000;
  std::size_t polls = 1'000'000;
};

/// Runs real engines in virtual time. The same lesson gives the same transcript.
Transcript run_lesson(const Lesson& lesson, const RunLimits& limits = {});

void write_capture(const Transcript& transcript, CaptureWriter& writer);

}  // namespace uroce::lessons

#pragma once

#include <functional>

#include <uroce/analysis/report.hpp>
#include <uroce/inspect/capture_reader.hpp>

namespace uroce::check {

struct Result {
  analysis::Report report{};
  /// The report's warnings, and then the reader's.
  std::vector<std::string> warnings{};
  /// Why the capture could not be checked, or not to its end.
  std::string error{};
  bool is_file_damaged = false;
};

using FindingHandler = std::function<void(const analysis::Finding&)>;
using FrameHandler = std::function<void(const inspect::CapturedFrame&, std::span<const analysis::Finding>)>;

/// Analyses the capture to its end, or up to any damage. `on_frame` may be empty. It gets RoCE and pause frames.
Result check_capture(inspect::CaptureReader& reader, double line_rate, const FindingHandler& on_finding,
                     const FrameHandler& on_frame);

}  // namespace uroce::check

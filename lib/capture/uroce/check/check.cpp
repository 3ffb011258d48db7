#include "check.hpp"

#include <uroce/analysis/analyser.hpp>

namespace uroce::check {

Result check_capture(inspect::CaptureReader& reader, double line_rate, const FindingHandler& on_finding,
                     const FrameHandler& on_frame) {
  analysis::Analyser analyser(line_rate);
  Result result;
  try {
    while (const auto frame = reader.next()) {
      const inspect::Dissection dissection(*frame);
      const std::span<const analysis::Finding> findings = analyser.add(*frame, dissection);
      for (const analysis::Finding& finding : findings) on_finding(finding);
      if (on_frame && dissection.is_known()) on_frame(*frame, findings);
    }
  } catch (const std::invalid_argument& error) {
    result = {.error = error.what(), .is_file_damaged = true};  // the frames before the damage are still reported
  }
  if (!reader.warning().empty()) on_finding(analyser.add_cut_frame());

  result.report = analyser.finish();
  if (result.report.roce_frames == 0 && reader.has_left_out_roce() && result.error.empty())
    result.error = "nothing was checked: no RoCE on UDP port 4791, and what looks like it on another needs --port";
  result.warnings = result.report.warnings;
  std::ranges::move(reader.notes(), std::back_inserter(result.warnings));
  if (!reader.warning().empty()) result.warnings.push_back(reader.warning());
  return result;
}

}  // namespace uroce::check

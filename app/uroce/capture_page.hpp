#pragma once

#include <uroce/ladder/capture_window.hpp>

#include "report_file.hpp"

namespace uroce::cli {

/// What --html makes of a capture. Without that option, it does nothing.
class CapturePage {
 public:
  static std::vector<Option> options();

  /// Throws std::invalid_argument.
  explicit CapturePage(const Arguments& arguments);

  bool is_wanted() const { return !file_.path().empty(); }
  void add(const inspect::CapturedFrame& frame, std::span<const analysis::Finding> findings) {
    if (is_wanted()) window_.add(frame, findings);
  }
  /// As ReportFile::write. A `notice` that is not empty stands at the top of the page.
  bool write(const inspect::CaptureReader& reader, const analysis::Report& report, const std::string& notice);

 private:
  ReportFile file_;
  ladder::CaptureWindow window_;
  std::string title_;
};

/// The file's own name, without its folders.
std::string capture_title(const Arguments& arguments);

}  // namespace uroce::cli

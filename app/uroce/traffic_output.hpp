#pragma once

#include <uroce/results/report.hpp>

#include "report_file.hpp"

namespace uroce::cli {

/// Adds --html and --csv.
std::vector<Option> with_output_options(std::vector<Option> options);

/// Where a scenario's report goes.
class TrafficOutput {
 public:
  /// Throws std::invalid_argument if a file cannot be written.
  explicit TrafficOutput(const Arguments& arguments);

  /// Writes the files, prints the report, and returns the exit status.
  int deliver(const results::Json& report) const;

 private:
  bool json_;
  ReportFile page_;
  ReportFile csv_;
};

}  // namespace uroce::cli

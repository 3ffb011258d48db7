#include <uroce/analysis/analyser.hpp>
#include <uroce/check/report_writer.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "capture_arguments.hpp"
#include "capture_page.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

check::ReportWriter::Format report_format(const Arguments& arguments) {
  using enum check::ReportWriter::Format;
  if (arguments.json()) return json;
  return arguments.has("--all") ? full_text : brief_text;
}

int run_check(const Arguments& arguments) {
  const double line_rate =
      arguments.parsed("--line-rate", settings::parse_line_rate).value_or(analysis::Analyser::usual_line_rate);
  CapturePage page(arguments);
  inspect::CaptureReader reader = open_capture(arguments);
  check::ReportWriter output(report_format(arguments), print_text);
  const check::Result result =
      check::check_capture(reader, line_rate, std::bind_front(&check::ReportWriter::add, &output),
                           page.is_wanted() ? std::bind_front(&CapturePage::add, &page) : check::FrameHandler());
  const analysis::Report& report = result.report;
  const bool has_written_page =
      page.write(reader, report, result.is_file_damaged ? "The file could be read only in part." : "");
  for (const std::string& warning : report.warnings) print_note(warning);
  output.finish(result);
  print_capture_notes(reader);
  if (!result.error.empty()) {
    print_note(result.error);
    return 2;
  }
  if (report.roce_frames == 0 && report.pauses.empty()) print_no_roce(report.frames);
  return report.errors() == 0 && has_written_page ? 0 : 1;
}

}  // namespace

Command check_command() {
  std::vector<Option> options{
      {"--all", "", "List every finding and connection, and not only the first. JSON always does"},
      {"--line-rate", "RATE", "The link's rate, which gives a pause frame's time its length (100Gbps)"}};
  for (const auto& more : {capture_options(), CapturePage::options()})
    options.insert(options.end(), more.begin(), more.end());
  return {.name = "check",
          .help = "Find what went wrong in a capture, and sum up each connection. Exits 1 on an error",
          .options = options,
          .positionals = {capture_positional()},
          .run = run_check};
}

}  // namespace uroce::cli

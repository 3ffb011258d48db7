#include <uroce/analysis/analyser.hpp>
#include <uroce/check/report_writer.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "capture_arguments.hpp"
#include "capture_page.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

using analysis::Finding;

check::ReportWriter::Format report_format(const Arguments& arguments) {
  using enum check::ReportWriter::Format;
  if (arguments.json()) return json;
  return arguments.has("--all") ? full_text : brief_text;
}

int check_capture(const Arguments& arguments) {
  analysis::Analyser analyser(
      arguments.parsed("--line-rate", settings::parse_line_rate).value_or(analysis::Analyser::usual_line_rate));
  CapturePage page(arguments);
  inspect::CaptureReader reader = open_capture(arguments);
  check::ReportWriter output(report_format(arguments), print_text);
  std::optional<Time> start;
  std::string damage;
  try {
    while (const auto frame = reader.next()) {
      if (!start) start = frame->time;
      const inspect::Dissection dissection(*frame);
      const std::span<const Finding> findings = analyser.add(*frame, dissection);
      for (const Finding& finding : findings) output.add(finding);
      if (dissection.is_roce() || dissection.pause()) page.add(*frame, findings);
    }
  } catch (const std::invalid_argument& error) {
    damage = error.what();  // what came before it is still worth its report
    page.add_notice("The file could be read only in part.");
  }
  if (!reader.warning().empty()) output.add(analyser.add_cut_frame());

  analysis::Report report = analyser.finish();
  if (report.roce_frames == 0 && reader.has_left_out_roce() && damage.empty())
    damage = "nothing was checked: no RoCE on UDP port 4791, and what looks like it on another needs --port";
  const bool has_written_page = page.write(reader, report, start.value_or(Time{}));
  for (const std::string& warning : report.warnings) print_note(warning);
  std::ranges::move(reader.notes(), std::back_inserter(report.warnings));
  if (!reader.warning().empty()) report.warnings.push_back(reader.warning());
  output.finish(report, damage);
  print_capture_notes(reader);
  if (report.roce_frames == 0 && report.pauses.empty() && damage.empty()) print_no_roce(report.frames);
  if (damage.empty()) return report.errors() == 0 && has_written_page ? 0 : 1;
  print_note(damage);
  return 2;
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
          .run = check_capture};
}

}  // namespace uroce::cli

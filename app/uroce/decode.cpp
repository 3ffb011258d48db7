#include <uroce/analysis/analyser.hpp>
#include <uroce/explain/explanation.hpp>
#include <uroce/explain/frame_output.hpp>

#include "capture_arguments.hpp"
#include "capture_page.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

void print_decoded(const Arguments& arguments, std::uint64_t number, Duration elapsed,
                   const inspect::Dissection& dissection) {
  const bool verbose = arguments.has("--verbose");
  if (!arguments.json()) {
    print_line(explain::decoded_line(number, elapsed, dissection));
    if (verbose) print_line(explain::field_list(dissection));
    return;
  }
  // A program may count on each object's opcode, QP and PSN, unless it has asked for frames that have none.
  if (!dissection.is_roce() && !arguments.has("--opcode")) return;
  Json object = explain::decoded_json(number, elapsed, dissection);
  if (verbose) object["fields"] = explain::field_values(dissection);
  print_json(object);
}

int decode(const Arguments& arguments) {
  const inspect::FrameFilter filter = filter_from(arguments);
  CapturePage page(arguments);
  inspect::CaptureReader reader = open_capture(arguments);
  analysis::Analyser analyser;
  std::uint64_t frames = 0;
  bool any_known = false;
  bool any_shown = false;
  while (const auto frame = reader.next()) {
    ++frames;
    const inspect::Dissection dissection(*frame);
    const auto findings = page.is_wanted() ? analyser.add(*frame, dissection) : std::span<const analysis::Finding>();
    if (!dissection.is_known()) continue;
    any_known = true;
    if (!filter.matches(dissection)) continue;
    any_shown = true;
    page.add(*frame, findings);
    print_decoded(arguments, frame->number, frame->time - reader.start(), dissection);
  }
  if (!any_known) print_no_roce(frames);
  if (any_known && !any_shown) print_note("no frame matches the filters");
  print_capture_notes(reader);
  const char* notice = filter.empty() ? "" : "Only the frames that match the filters are shown, with their findings.";
  return page.write(reader, analyser.finish(), notice) ? 0 : 1;
}

}  // namespace

Command decode_command() {
  std::vector<Option> options{{"-v,--verbose", "", "Print every field"}};
  for (const auto& more : {filter_options(), capture_options(), CapturePage::options()})
    options.insert(options.end(), more.begin(), more.end());
  return {.name = "decode",
          .help = "Print a line for each RoCE frame of a capture, with the ICRC's verdict",
          .options = options,
          .positionals = {capture_positional()},
          .run = decode};
}

}  // namespace uroce::cli

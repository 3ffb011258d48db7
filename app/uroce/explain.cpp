#include <fmt/format.h>
#include <unistd.h>

#include <uroce/explain/explanation.hpp>
#include <uroce/explain/frame_output.hpp>
#include <uroce/settings/parsers.hpp>

#include "capture_arguments.hpp"
#include "capture_page.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

bool wants_colour(const Arguments& arguments) {
  const std::size_t choice = arguments.parsed("--color", settings::choice({"auto", "always", "never"})).value_or(0);
  const char* refusal = std::getenv("NO_COLOR");
  return choice == 1 || (choice == 0 && isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0'));
}

int explain_frame(const Arguments& arguments) {
  const std::optional<std::uint64_t> wanted = arguments.parsed("FRAME", settings::integer(1, UINT64_MAX));
  const explain::ExplanationStyle style{wants_colour(arguments), arguments.has("--all")};
  const ReportFile page(arguments, "--html");
  inspect::CaptureReader reader = open_capture(arguments);
  std::uint64_t frames = 0;
  while (const auto frame = reader.next()) {
    frames = frame->number;
    const inspect::Dissection dissection(*frame);
    if (wanted ? frames != *wanted : !dissection.is_known()) continue;
    const Duration elapsed = frame->time - reader.start();
    if (arguments.json())
      print_json(explain::explained_json(frames, elapsed, dissection));
    else
      print_text(fmt::format("{}\n\n{}", trim(explain::decoded_line(frames, elapsed, dissection)),
                             explain::explanation(dissection, style)));
    if (!dissection.is_known())
      print_note(fmt::format(
          "frame {} is not RoCE; `uroce decode` lists those that are, and --port names another UDP port", frames));
    const auto render = [&] {
      return ladder::LadderPage{
          .title = capture_title(arguments), .rungs = {ladder::Rung(*frame)}, .start = reader.start()}
          .render();
    };
    return page.write(render) ? 0 : 1;
  }
  print_capture_notes(reader);
  throw std::invalid_argument(fmt::format("{} has {}, and {}", reader.name(), counted(frames, "frame"),
                                          wanted ? fmt::format("no frame {}", *wanted) : "no RoCE among them"));
}

}  // namespace

Command explain_command() {
  std::vector<Option> options{{"--all", "", "Dump all of a long payload"},
                              {"--color", "auto|always|never", "By default, on a terminal unless NO_COLOR is set"},
                              file_option("--html", FileUse::output_or_stdout(), "Also write it as a page")};
  std::ranges::move(capture_options(), std::back_inserter(options));
  return {
      .name = "explain",
      .help = "Take one frame apart: its bytes, each field and what it is for, the ICRC, and the overhead",
      .options = options,
      .positionals = {capture_positional(), {"FRAME", "Its number, from 1. By default, the first RoCE frame", false}},
      .run = explain_frame};
}

}  // namespace uroce::cli

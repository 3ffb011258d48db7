#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/traffic_jobs/switch_job.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

int run_switch(const Arguments& arguments) {
  const Duration limit = arguments.parsed("--duration", parse_seconds).value_or(Duration{});
  const fabric::SwitchFile file = jobs::read_switch_file(arguments.text("FILE"));
  FileSet files = arguments.files();
  fabric::check_captures(file.topology, files);
  for (const std::string& warning : file.topology.warnings) print_note("warning: " + warning);
  if (arguments.has("--check")) {
    if (arguments.json())
      print_json({{"ok", true}, {"ports", file.links.size()}});
    else
      print_line(printable(arguments.text("FILE")) + " is valid");
    return 0;
  }

  catch_stop_signals();
  jobs::SwitchJob job(file, print_note);
  print_note(fmt::format("switching between {}; Ctrl-C stops it", fmt::join(file.links, ", ")));
  job.run(limit);
  if (arguments.json())
    print_json(job.report_json());
  else
    for (const std::string& line : job.report_lines()) print_line(line);
  return 0;
}

}  // namespace

Command switch_command() {
  return {.name = "switch",
          .help = "Join uroce processes and kernel interfaces through a switch with ECN, PFC and ETS",
          .options = {{"-D,--duration", "SECONDS", "Stop after this long; 0, the default, runs until Ctrl-C"},
                      {"--check", "", "Only check the file"}},
          .positionals = {{.name = "FILE",
                           .help = "A TOML file such as config/switch.toml",
                           .file = FileUse::input("the switch's file")}},
          .run = run_switch};
}

}  // namespace uroce::cli

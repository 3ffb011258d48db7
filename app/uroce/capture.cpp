#include <fmt/format.h>

#include <uroce/monitor/capture_client.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

int capture(const Arguments& arguments) {
  const std::string path = arguments.text("FILE");
  const bool is_piped = path == "-" || descriptor_named_by(path) == STDOUT_FILENO;
  if (is_piped && (arguments.json() || isatty(STDOUT_FILENO) != 0))
    throw std::invalid_argument(
        "- is for a pipe, as in `uroce capture - | wireshark -k -i -`, and goes without --json");
  WatchLimit::check(arguments);
  monitor::daemon_status(arguments.text("--socket"));  // with no daemon, fail before waiting for a pipe's reader
  // Before Ctrl-C is caught, because a named pipe waits here for its reader.
  CaptureWriter writer(is_piped ? "/dev/stdout" : path);
  WatchLimit limit(arguments);
  monitor::CaptureClient client(arguments.text("--socket"));
  print_note("capturing; Ctrl-C stops it");

  try {
    do {
      limit.count(client.write_frames(writer, limit.left()));
      if (limit.reached()) client.stop();
    } while (limit.left() != 0 && client.receive());
    writer.commit();
  } catch (const std::system_error& failure) {
    if (failure.code() != std::errc::broken_pipe) throw;
    return 0;  // the viewer was closed
  }

  const std::string summary = fmt::format("{} frames captured, and {} missed by reading too slowly{}", limit.counted(),
                                          client.missed(), limit.reached() ? "" : "; the daemon has stopped");
  if (arguments.json())
    print_json({{"ok", true}, {"frames", limit.counted()}, {"missed", client.missed()}});
  else
    is_piped ? print_note(summary) : print_line(summary);
  return 0;
}

}  // namespace

Command capture_command() {
  return {.name = "capture",
          .help = "Capture a running daemon's frames",
          .options = WatchLimit::options("frames"),
          .positionals = {{.name = "FILE",
                           .help = "A pcap file or named pipe, or - for standard output",
                           .file = FileUse::output_or_stdout()}},
          .run = capture};
}

}  // namespace uroce::cli

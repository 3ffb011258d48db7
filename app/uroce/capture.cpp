#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/base/text.hpp>
#include <uroce/daemon/control_socket.hpp>
#include <uroce/daemon/live_capture.hpp>

#include "commands.hpp"
#include "daemon_client.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

using daemon::CapturedFrame;

struct CaptureTotals {
  std::uint64_t frames = 0;
  std::uint64_t missed = 0;
};

void write_whole_frames(DaemonClient& client, CaptureWriter& writer, WatchLimit& limit, CaptureTotals& totals) {
  while (client.received().size() >= sizeof(CapturedFrame) && limit.left() != 0) {
    const auto header = load<CapturedFrame>(client.received().data());
    const Bytes rest = client.received().subspan(sizeof header);
    if (rest.size() < header.size) return;
    client.consume(sizeof header + header.size);
    totals.missed = std::max(totals.missed, header.missed);
    if (header.size == 0) continue;
    writer.write(rest.first(header.size), header.unix_time);
    ++totals.frames;
    limit.count(1);
  }
}

int capture(const Arguments& arguments) {
  const std::string path = arguments.text("FILE");
  const bool is_piped = path == "-" || descriptor_named_by(path) == STDOUT_FILENO;
  if (is_piped && (arguments.json() || isatty(STDOUT_FILENO) != 0))
    throw std::invalid_argument(
        "- is for a pipe, as in `uroce capture - | wireshark -k -i -`, and goes without --json");
  WatchLimit::check(arguments);
  daemon_status(arguments);  // with no daemon, fail before waiting for a pipe's reader
  // Before Ctrl-C is caught, because a named pipe waits here for its reader.
  CaptureWriter writer(is_piped ? "/dev/stdout" : path);
  WatchLimit limit(arguments);
  DaemonClient client(arguments, daemon::capture_request);
  client.answer();
  print_note("capturing; Ctrl-C stops it");

  CaptureTotals totals;
  try {
    do {
      write_whole_frames(client, writer, limit, totals);
      writer.flush();
      // The daemon then sends what it still holds, and closes.
      if (limit.reached()) client.end_request();
    } while (limit.left() != 0 && client.receive());
    writer.commit();
  } catch (const std::system_error& failure) {
    if (failure.code() != std::errc::broken_pipe) throw;
    return 0;  // the viewer was closed
  }

  const std::string summary = fmt::format("{} frames captured, and {} missed by reading too slowly{}", totals.frames,
                                          totals.missed, limit.reached() ? "" : "; the daemon has stopped");
  if (arguments.json())
    print_json({{"ok", true}, {"frames", totals.frames}, {"missed", totals.missed}});
  else
    is_piped ? print_note(summary) : print_line(summary);
  return 0;
}

}  // namespace

Command capture_command() {
  std::vector<Option> options = WatchLimit::options("frames");
  options.push_back(socket_option());
  return {.name = "capture",
          .help = "Capture a running daemon's frames",
          .options = options,
          .positionals = {{.name = "FILE",
                           .help = "A pcap file or named pipe, or - for standard output",
                           .file = FileUse::output_or_stdout()}},
          .run = capture};
}

}  // namespace uroce::cli

#include <uroce/monitor/daemon_client.hpp>
#include <uroce/monitor/event_follower.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

int events(const Arguments& arguments) {
  WatchLimit limit(arguments);
  const std::string path = arguments.has("--ring")
                               ? arguments.text("--ring")
                               : monitor::text_at(monitor::daemon_status(arguments.text("--socket")), "event_ring");
  monitor::EventFollower follower(path, print_note);
  while (!limit.reached()) {
    std::string lines;
    limit.count(follower.append_json(lines, std::min<std::uint64_t>(limit.left(), 1024)));
    print_text(lines);
    flush_output();
  }
  return 0;
}

}  // namespace

Command events_command() {
  std::vector<Option> options = WatchLimit::options("events");
  options.push_back({"--ring", "FILE", "Read this event ring, and do not ask the daemon for it"});
  return {.name = "events",
          .help = "Print a running daemon's receive completions, as JSON lines",
          .options = options,
          .run = events};
}

}  // namespace uroce::cli

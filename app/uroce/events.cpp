#include <nlohmann/json.hpp>

#include <thread>

#include <uroce/daemon/event_ring.hpp>

#include "commands.hpp"
#include "daemon_client.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

int events(const Arguments& arguments) {
  WatchLimit limit(arguments);
  const std::string path =
      arguments.has("--ring") ? arguments.text("--ring") : daemon_status(arguments).at("event_ring").get<std::string>();
  const daemon::EventRing ring(path);
  daemon::EventReader reader(ring);
  print_note("following " + path);
  while (!limit.reached()) {
    std::string lines;
    limit.count(reader.append_json(lines, std::min<std::uint64_t>(limit.left(), 1024)));
    if (!lines.empty()) {
      lines.pop_back();
      print_line(lines);
      flush_output();
    } else if (ring.file().is_intact()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    } else {
      throw std::runtime_error(path + " has been removed or replaced; start this again");
    }
  }
  return 0;
}

}  // namespace

Command events_command() {
  std::vector<Option> options = WatchLimit::options("events");
  options.push_back(socket_option());
  options.push_back({"--ring", "FILE", "Read this event ring, and do not ask the daemon for it"});
  return {.name = "events",
          .help = "Print a running daemon's receive completions, as JSON lines",
          .options = options,
          .run = events};
}

}  // namespace uroce::cli

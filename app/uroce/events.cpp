#include <nlohmann/json.hpp>

#include <thread>

#include <uroce/daemon/event_ring.hpp>

#include "commands.hpp"
#include "daemon_client.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

/// Null while the ring is missing or half made.
std::unique_ptr<daemon::EventRing> ring_if_ready(const std::string& path) {
  try {
    return std::make_unique<daemon::EventRing>(path);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

int events(const Arguments& arguments) {
  WatchLimit limit(arguments);
  const std::string path =
      arguments.has("--ring") ? arguments.text("--ring") : daemon_status(arguments).at("event_ring").get<std::string>();
  auto ring = std::make_unique<daemon::EventRing>(path);
  auto reader = std::make_unique<daemon::EventReader>(*ring);
  print_note("following " + path);
  for (bool has_told = false; !limit.reached();) {
    // Asked first, so that the old ring's last events are printed.
    const bool is_current = ring->file().is_intact();
    std::string lines;
    limit.count(reader->append_json(lines, std::min<std::uint64_t>(limit.left(), 1024)));
    if (!lines.empty()) {
      lines.pop_back();
      print_line(lines);
      flush_output();
    } else if (auto successor = is_current ? nullptr : ring_if_ready(path)) {
      ring = std::move(successor);
      reader = std::make_unique<daemon::EventReader>(*ring, true);
      has_told = false;
    } else {
      if (!is_current && !std::exchange(has_told, true)) print_note(path + " is gone; waiting for uroced to restart");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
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

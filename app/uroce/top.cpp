#include <unistd.h>

#include <map>
#include <thread>

#include <uroce/base/text.hpp>
#include <uroce/monitor/rates.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

int top(const Arguments& arguments) {
  const Duration interval = arguments.parsed("--interval", parse_seconds).value_or(std::chrono::seconds(1));
  if (interval < std::chrono::milliseconds(50)) throw std::invalid_argument("--interval: give at least 0.05");
  WatchLimit limit(arguments);
  const auto status = [&] { return monitor::daemon_status(arguments.text("--socket")); };
  for (Json earlier = status(); !limit.reached();) {
    const auto due = std::chrono::steady_clock::now() + interval;
    while (std::chrono::steady_clock::now() < due && !limit.reached())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Json later = status();
    if (later.at("pid") != earlier.at("pid")) earlier = std::exchange(later, status());
    const Json rates = monitor::rates_between(earlier, later);
    if (arguments.json()) {
      print_json(rates);
      return 0;
    }
    print_line(isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[J" : "");
    for (const std::string& line : monitor::top_lines(later, rates)) print_line(printable(line));
    flush_output();
    earlier = std::move(later);
    limit.count(1);
  }
  return 0;
}

}  // namespace

Command top_command() {
  std::vector<Option> options = WatchLimit::options("screens");
  options.push_back({"--interval", "SECONDS", "The time between screens (1). With --json there is one interval"});
  return {.name = "top", .help = "Watch a running daemon's rates and busiest QPs", .options = options, .run = top};
}

}  // namespace uroce::cli

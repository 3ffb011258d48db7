#include <uroce/base/text.hpp>
#include <uroce/monitor/status_text.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

int show_status(const Arguments& arguments) {
  const Json status = monitor::daemon_status(arguments.text("--socket"));
  if (arguments.json())
    print_json(status);
  else
    for (const std::string& line : monitor::status_lines(status)) print_line(printable(line));
  return 0;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .help = "Show a running daemon's port, regions, QPs, counters and recent drops",
          .options = {socket_option()},
          .run = show_status};
}

}  // namespace uroce::cli

#include <fmt/format.h>

#include <csignal>

#include <uroce/base/text.hpp>
#include <uroce/daemon/daemon.hpp>
#include <uroce/daemon/log.hpp>

#include "command.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

struct RunningLog : Pinned {
  RunningLog() { daemon::log::start(); }
  ~RunningLog() { daemon::log::finish(); }
};

int run_uroced(const Arguments& arguments) {
  if (!arguments.has("--config"))
    throw std::invalid_argument("give a configuration with --config FILE; config/ has examples");
  const daemon::Config config = daemon::Config::read(arguments.text("--config"));
  if (!arguments.has("--check")) {
    // A file that reaches its size limit is then an error like a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    const RunningLog log;
    daemon::run_daemon(config);
  } else if (!arguments.json()) {
    print_line(fmt::format("{} is valid (regions: {}, fixed QPs: {}, NVMe subsystems: {})",
                           printable(config.file.native()), config.regions.size(), config.qps.size(),
                           config.subsystems.size()));
  }
  if (arguments.json()) print_json({{"ok", true}, {"regions", config.regions.size()}, {"qps", config.qps.size()}});
  return 0;
}

}  // namespace
}  // namespace uroce::cli

int main(int argc, char** argv) {
  return uroce::cli::run_program(
      {.name = "uroced",
       .help = "An RDMA endpoint daemon. SIGHUP reloads its configuration, and SIGTERM stops it",
       .options = {{"-c,--config", "FILE", "The configuration, in TOML"},
                   {"--check", "", "Check the configuration and exit, touching neither the port nor any file"}},
       .run = uroce::cli::run_uroced},
      argc, argv);
}

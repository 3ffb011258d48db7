#include "peer_process.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <uroce/base/entropy.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/host/open_link.hpp>

namespace uroce::ports {
namespace {

int run_peer(std::span<const HostOptions> options, const std::function<void(Host&)>& serve) try {
  catch_stop_signals();
  // Ctrl-C reaches the whole process group, and the parent needs its peer to finish the run.
  std::signal(SIGINT, SIG_IGN);
  Host host(options);
  serve(host);
  return 0;
} catch (const std::exception& failure) {
  fmt::print(stderr, "{}: the peer process failed: {}\n", program_invocation_short_name, printable(failure.what()));
  return 1;
}

}  // namespace

PeerProcess::PeerProcess(std::span<const HostOptions> ports, const std::function<void(Host&)>& serve)
    : ports_(ports.begin(), ports.end()),
      process_([&] { return run_peer(ports, serve); }, {.parent_death_signal = SIGTERM}) {}

PeerProcess::~PeerProcess() {
  process_.send_signal(SIGTERM);
  process_.stop(std::chrono::seconds(2));
  // A peer that was killed may have held its lock until after this end left.
  for (const HostOptions& port : ports_) host::remove_files_if_unused(port.link);
}

LinkSpec private_link() { return {.name = fmt::format("own-{}-{:08x}", getpid(), system_entropy()())}; }

}  // namespace uroce::ports

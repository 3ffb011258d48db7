#include "peer_process.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <thread>

#include <uroce/base/signals.hpp>

#include "output.hpp"

namespace uroce::cli {
namespace {

[[noreturn]] void be_peer(pid_t parent, const HostOptions& options, const std::function<void(Host&)>& serve) {
  int status = 0;
  try {
    catch_stop_signals();
    // Ctrl-C reaches the whole process group, and the parent needs its peer to finish the run.
    std::signal(SIGINT, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() == parent) {
      Host host(options);
      serve(host);
    }
  } catch (const std::exception& failure) {
    print_note(fmt::format("the peer process failed: {}", failure.what()));
    status = 1;
  }
  _exit(status);
}

}  // namespace

PeerProcess::PeerProcess(const HostOptions& options, const std::function<void(Host&)>& serve) {
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start the peer process");
  if (pid_ == 0) be_peer(parent, options, serve);
}

PeerProcess::~PeerProcess() {
  kill(pid_, SIGTERM);
  for (int waited = 0; waited < 2000; ++waited) {
    if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

LinkSpec private_link() { return {.name = fmt::format("own-{}-{:08x}", getpid(), system_entropy()())}; }

}  // namespace uroce::cli

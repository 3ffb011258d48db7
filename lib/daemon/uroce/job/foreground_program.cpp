#include "foreground_program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include <uroce/process/child_process.hpp>

namespace uroce::job {
namespace {

/// False for a signal from the terminal, which the program has received too.
bool was_sent_here_alone(const siginfo_t& signal) {
  return signal.si_code <= 0 || (signal.si_signo == SIGHUP && getsid(0) == getpid());
}

}  // namespace

int run_in_foreground(const std::vector<std::string>& command, const Variables& variables,
                      std::initializer_list<int> inherited, const OnNote& on_note) try {
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGWINCH})
    sigaddset(&awaited, number);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);

  const auto prepare = [&] {
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    // Above the numbers that scripts use for their own redirections.
    for (const int descriptor : inherited) fcntl(descriptor, F_DUPFD, 100);
  };
  ChildProcess program(command, {.parent_death_signal = SIGKILL, .variables = variables, .prepare = prepare});
  while (!program.wait_for({})) {
    siginfo_t signal{};
    if (sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD && was_sent_here_alone(signal))
      program.send_signal(signal.si_signo);
  }
  return program.wait();
} catch (const std::system_error& failure) {
  on_note(fmt::format("{}; check its name and the PATH", failure.what()));
  return W_EXITCODE(failure.code().value() == ENOENT ? 127 : 126, 0);
}

int end_as_child_did(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  return 128 + number;  // the first process of a container cannot be killed by its own signal
}

}  // namespace uroce::job

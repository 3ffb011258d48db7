#include "child_program.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

#include "output.hpp"

namespace uroce::cli {
namespace {

[[noreturn]] void become_program(std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  print_note(
      fmt::format("cannot run {}: {}; check its name and the PATH", printable(words.front()), std::strerror(error)));
  _exit(error == ENOENT ? 127 : 126);  // as a shell does
}

/// What a terminal sends, it sends to the program too.
bool was_sent_here_alone(const siginfo_t& signal) {
  return signal.si_code <= 0 || (signal.si_signo == SIGHUP && getsid(0) == getpid());
}

}  // namespace

int run_child_program(std::vector<std::string> words, const std::map<std::string, std::string>& variables,
                      std::initializer_list<int> inherited) {
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGWINCH})
    sigaddset(&awaited, number);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start the program");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    // Above the numbers that scripts use for their own redirections.
    for (const int descriptor : inherited) fcntl(descriptor, F_DUPFD, 100);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    become_program(words);
  }

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD && was_sent_here_alone(signal))
      kill(child, signal.si_signo);
  }
  return status;
}

int end_as_child_did(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int number = WTERMSIG(wait_status);
  flush_output();
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  return 128 + number;  // the first process of a container is immune
}

}  // namespace uroce::cli

#include "child_process.hpp"

#include <boost/process/child.hpp>
#include <boost/process/extend.hpp>
#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <thread>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

namespace uroce {
namespace {

void set_up_child(pid_t parent, const ChildOptions& options) {
  if (options.parent_death_signal != 0) {
    prctl(PR_SET_PDEATHSIG, options.parent_death_signal);
    if (getppid() != parent) _exit(1);  // the parent ended before the call
  }
  int highest = STDERR_FILENO;
  for (const auto& [number, source] : options.descriptors) {
    dup2(source, number);
    fcntl(number, F_SETFD, 0);  // dup2 leaves close-on-exec set if the two are the same
    highest = std::max(highest, number);
  }
  if (options.closes_other_descriptors) closefrom(highest + 1);
  for (const auto& [name, value] : options.variables) setenv(name.c_str(), value.c_str(), 1);
  if (options.prepare) options.prepare();
}

/// Searches as execvp does. Boost's own search tries the current folder first, whatever the PATH says.
std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "/bin:/usr/bin") + ':');
  int error = ENOENT;
  for (std::string folder; !name.empty() && std::getline(folders, folder, ':');) {
    const std::filesystem::path file = std::filesystem::path(folder.empty() ? "." : folder) / name;
    std::error_code ignored;
    if (is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) return file;
    if (exists(file, ignored)) error = EACCES;
  }
  throw std::system_error(error, std::generic_category(), "cannot run " + printable(name));
}

}  // namespace

struct ChildProcess::Handle {
  boost::process::child child;
};

ChildProcess::ChildProcess(std::vector<std::string> command, const ChildOptions& options)
    : handle_(std::make_unique<Handle>()) {
  namespace extend = boost::process::extend;
  const std::string program = find_program(command.front());
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const auto set_up = [&, parent = getpid()](auto& launcher) {
    set_up_child(parent, options);
    launcher.exe = program.c_str();
    launcher.cmd_line = words.data();
    launcher.env = environ;
  };
  // Unlike Boost, execvp gives a script with no #! line to the shell.
  const auto try_as_script = [&](auto& /*launcher*/, const std::error_code& error) {
    if (error.value() == ENOEXEC) execvp(program.c_str(), words.data());
  };
  try {
    handle_->child = boost::process::child(extend::on_exec_setup(set_up), extend::on_exec_error(try_as_script));
  } catch (const std::system_error& failure) {
    throw std::system_error(failure.code(), "cannot run " + printable(command.front()));
  }
}

ChildProcess::ChildProcess(const std::function<int()>& body, const ChildOptions& options)
    : handle_(std::make_unique<Handle>()) {
  // Boost.Process starts only programs, but it can look after any child.
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start a process");
  if (child == 0) {
    try {
      set_up_child(parent, options);
      _exit(body());
    } catch (const std::exception&) {
      _exit(1);  // unwinding further would run the parent's destructors here
    }
  }
  handle_->child = boost::process::child(boost::process::child::child_handle(child));
}

ChildProcess::~ChildProcess() = default;

void ChildProcess::send_signal(int number) {
  if (!wait_for({})) kill(handle_->child.id(), number);
}

int ChildProcess::wait() {
  std::error_code ignored;
  handle_->child.wait(ignored);
  // If SIGCHLD is ignored, the wait fails and the kernel keeps no status. Asking again then gives 0.
  return wait_for({}).value_or(0);
}

/// Boost's own timed wait replaces the handler of SIGCHLD, and can miss the signal.
std::optional<int> ChildProcess::wait_for(Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (std::error_code ignored; handle_->child.running(ignored);) {
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return handle_->child.native_exit_code();
}

int ChildProcess::stop(Duration grace) {
  if (!wait_for(grace)) send_signal(SIGKILL);
  return wait();
}

void ChildProcess::detach() { handle_->child.detach(); }

}  // namespace uroce

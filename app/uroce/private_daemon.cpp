#include "private_daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/broker/private_daemon.hpp>

#include "commands.hpp"

namespace uroce::cli {
namespace {

constexpr const char* private_daemon_name = "private-daemon";

/// It may outlive this job, so it keeps none of the job's session, streams or folder.
void start_detached(const std::filesystem::path& socket, const FileDescriptor& listener) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start a private daemon");
  if (child > 0) {
    waitpid(child, nullptr, 0);
    return;
  }
  if (setsid() < 0 || fork() != 0 || chdir("/") != 0) _exit(0);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(listener.get(), STDIN_FILENO);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execl(program.c_str(), "uroce", private_daemon_name, socket.c_str(), nullptr);
  _exit(1);
}

int serve_privately(const Arguments& arguments) {
  int is_listening = 0;
  socklen_t size = sizeof is_listening;
  getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size);
  if (is_listening == 0) throw std::invalid_argument("only `uroce run` starts this; use that");
  broker::run_private_daemon(FileDescriptor(STDIN_FILENO), arguments.text("SOCKET"));
  return 0;
}

}  // namespace

std::filesystem::path shared_private_socket() {
  // Whoever names the folder wants all who see it to meet, as containers do.
  struct stat network{};
  if (!chosen_runtime_folder()) stat("/proc/self/ns/net", &network);
  return runtime_folder() / fmt::format("private-{}.sock", network.st_ino);
}

shm::MessageSocket connect_to_private_daemon(const std::filesystem::path& socket) {
  return broker::join_private_daemon(socket, [&](const FileDescriptor& listener) { start_detached(socket, listener); });
}

Command private_daemon_command() {
  return {.name = private_daemon_name,
          .help = "Join the programs of `uroce run` to each other",
          .positionals = {{"SOCKET", "Where the socket on standard input listens"}},
          .run = serve_privately,
          .hidden = true};
}

}  // namespace uroce::cli

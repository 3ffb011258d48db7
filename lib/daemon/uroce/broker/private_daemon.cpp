#include "private_daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/base/text.hpp>
#include <uroce/process/child_process.hpp>

#include "broker.hpp"

namespace uroce::broker {
namespace {

/// Held to connect, to start a daemon and to end one, so that nobody joins a daemon that is ending.
FileDescriptor lock_folder_of(const std::filesystem::path& socket) {
  FileDescriptor folder(open(socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  return folder;
}

/// The daemon may outlive this job, so it keeps none of the job's session, streams or folder. It is started by a child
/// that exits at once, so that this process never has to wait for it.
void start_detached(const std::filesystem::path& socket, const FileDescriptor& listener) {
  const auto start = [&] {
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    const int nowhere = open("/dev/null", O_WRONLY);
    if (setsid() < 0 || chdir("/") != 0) return 1;
    const ChildOptions options{
        .descriptors = {{STDIN_FILENO, listener.get()}, {STDOUT_FILENO, nowhere}, {STDERR_FILENO, nowhere}},
        .closes_other_descriptors = true};
    ChildProcess({program, private_daemon_subcommand, socket.native()}, options).detach();
    return 0;
  };
  if (ChildProcess(start, {}).wait() != 0) throw std::runtime_error("cannot start a private daemon");
}

}  // namespace

std::filesystem::path shared_private_socket() {
  // A user who names the folder wants all programs that see it to meet, even from different containers.
  struct stat network{};
  if (!chosen_runtime_folder()) stat("/proc/self/ns/net", &network);
  return runtime_folder() / fmt::format("private-{}.sock", network.st_ino);
}

shm::MessageSocket join_private_daemon(const std::filesystem::path& socket) {
  const FileDescriptor lock = lock_folder_of(socket);
  if (auto running = shm::MessageSocket::connect(socket)) return std::move(*running);
  if (errno == ECONNREFUSED) unlink(socket.c_str());
  const FileDescriptor listener = shm::MessageSocket::listen(socket, S_IRUSR | S_IWUSR);
  std::optional<shm::MessageSocket> connection = shm::MessageSocket::connect(socket);
  if (!connection) throw_errno("cannot connect to " + printable(socket.native()));
  start_detached(socket, listener);
  return std::move(*connection);
}

void run_private_daemon(const std::filesystem::path& socket) {
  int is_listening = 0;
  socklen_t size = sizeof is_listening;
  getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size);
  if (is_listening == 0) throw std::invalid_argument("only `uroce run` starts this; use that");

  const control::Interface port{.mac = {{0x02, 0, 0, 0, 0, 0x01}}, .mtu = shm::ShmLink::largest_mtu};
  control::ControlPlane plane(system_entropy());
  plane.add_interface(port);
  control::InlineChannel channel(plane);
  Broker broker(FileDescriptor(STDIN_FILENO), {.port = port}, channel);
  for (;;) {
    const Time now = std::chrono::steady_clock::now().time_since_epoch();
    const Time due = broker.poll(now);
    if (!broker.has_clients()) {
      const FileDescriptor lock = lock_folder_of(socket);
      broker.accept_clients();
      if (!broker.has_clients()) {
        unlink(socket.c_str());
        return;
      }
    }
    broker.sleep(due - now);
  }
}

}  // namespace uroce::broker

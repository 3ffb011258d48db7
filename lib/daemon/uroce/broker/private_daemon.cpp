#include "private_daemon.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <uroce/base/text.hpp>

#include "broker.hpp"

namespace uroce::broker {
namespace {

/// Held to connect, to start a daemon and to end one, so that nobody joins a daemon that is ending.
FileDescriptor lock_folder_of(const std::filesystem::path& socket) {
  FileDescriptor folder(open(socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  return folder;
}

}  // namespace

shm::MessageSocket join_private_daemon(const std::filesystem::path& socket,
                                       const std::function<void(const FileDescriptor& listener)>& start) {
  const FileDescriptor lock = lock_folder_of(socket);
  if (auto running = shm::MessageSocket::connect(socket)) return std::move(*running);
  if (errno == ECONNREFUSED) unlink(socket.c_str());
  const FileDescriptor listener = shm::MessageSocket::listen(socket, S_IRUSR | S_IWUSR);
  std::optional<shm::MessageSocket> connection = shm::MessageSocket::connect(socket);
  if (!connection) throw_errno("cannot connect to " + printable(socket.native()));
  start(listener);
  return std::move(*connection);
}

void run_private_daemon(FileDescriptor listener, const std::filesystem::path& socket) {
  const control::Interface port{.mac = {{0x02, 0, 0, 0, 0, 0x01}}, .mtu = shm::ShmLink::largest_mtu};
  control::ControlPlane plane(system_entropy());
  plane.add_interface(port);
  control::InlineChannel channel(plane);
  Broker broker(std::move(listener), {.port = port}, channel);
  for (;;) {
    const Time now = std::chrono::steady_clock::now().time_since_epoch();
    const Time due = broker.poll(now);
    if (!broker.has_callers()) {
      const FileDescriptor lock = lock_folder_of(socket);
      broker.admit();
      if (!broker.has_callers()) {
        unlink(socket.c_str());
        return;
      }
    }
    broker.sleep(due - now);
  }
}

}  // namespace uroce::broker

#include "dma_buf_socket.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <array>

#include <uroce/base/unix_address.hpp>
#include <uroce/shm/passed_files.hpp>

namespace uroce::daemon {
namespace {

constexpr int hand_over_timeout_ms = 2000;

/// The sender could make closing a descriptor, or a socket that holds one, take for ever.
struct ForeignFiles : Pinned {
  ~ForeignFiles() {
    for (FileDescriptor& file : files) shm::close_in_background(std::move(file));
    shm::close_in_background(std::move(socket));
  }

  FileDescriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  std::vector<FileDescriptor> files;
};

}  // namespace

std::shared_ptr<DmaBuf> fetch_dma_buf(const std::filesystem::path& path) {
  ForeignFiles foreign;
  if (!foreign.socket) throw_errno("cannot make a socket");
  if (!call_with_path(connect, foreign.socket, path)) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == EAGAIN) return nullptr;
    throw_errno(fmt::format("cannot connect to {} as a stream socket", path.native()));
  }
  pollfd answer{foreign.socket.get(), POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&answer, 1, hand_over_timeout_ms)) <= 0) return nullptr;

  std::array<std::uint8_t, 256> ignored;
  shm::Received received = shm::receive_with_files(foreign.socket.get(), ignored);
  foreign.files = std::move(received.files);
  if (received.lost_files)
    throw std::runtime_error("there is no descriptor to spare for its dma-buf; raise `ulimit -n`");
  if (received.size <= 0) return nullptr;
  if (foreign.files.size() != 1)
    throw std::runtime_error(
        fmt::format("{} sent {} descriptors; send one dma-buf with SCM_RIGHTS, in the first message", path.native(),
                    foreign.files.size()));
  return std::make_shared<DmaBuf>(foreign.files.front().get());
}

}  // namespace uroce::daemon

#pragma once

#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

// Descriptors that come over a Unix socket. Closing one can block for as long as its sender likes: it may be a socket
// that lingers, a file on a stalled mount, or a Unix socket that holds one of those unread.
namespace uroce::shm {

struct Received {
  /// What recvmsg returned. errno goes with it.
  ssize_t size = -1;
  std::vector<FileDescriptor> files{};
  /// Some did not arrive, because this process has no descriptor to spare.
  bool lost_files = false;
};

/// Does not block. It takes all the descriptors that came, because the kernel would close the rest on this thread.
Received receive_with_files(int socket, MutableBytes into);

/// Leaves the closing to another thread. An empty descriptor costs nothing.
void close_in_background(FileDescriptor file);

}  // namespace uroce::shm

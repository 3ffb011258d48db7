#include "message_socket.hpp"

#include <netinet/in.h>
#include <sys/stat.h>

#include <uroce/base/text.hpp>
#include <uroce/base/unix_address.hpp>

#include "passed_files.hpp"

namespace uroce::shm {
namespace {

using RingNumbers = std::array<int, 2>;

FileDescriptor new_message_socket() {
  return FileDescriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int option_of(const FileDescriptor& socket, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(socket.get(), SOL_SOCKET, name, &value, &size);
  return value;
}

bool is_doorbell(const FileDescriptor& file) {
  return option_of(file, SO_DOMAIN) == AF_UNIX && option_of(file, SO_TYPE) == SOCK_STREAM;
}

bool is_udp_socket(const FileDescriptor& file) {
  return option_of(file, SO_TYPE) == SOCK_DGRAM && option_of(file, SO_PROTOCOL) == IPPROTO_UDP;
}

/// What sendmsg takes: the bytes, and room for a ring's descriptors.
struct Envelope : Pinned {
  explicit Envelope(MutableBytes bytes) : piece{bytes.data(), bytes.size()} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec piece;
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof(RingNumbers))> control{};
  msghdr header{};
};

}  // namespace

FileDescriptor MessageSocket::listen(const std::filesystem::path& path, mode_t mode, std::optional<gid_t> group) {
  FileDescriptor socket = new_message_socket();
  if (!call_with_path(bind, socket, path) || chmod(path.c_str(), mode) != 0 ||
      (group && chown(path.c_str(), -1, *group) != 0) || ::listen(socket.get(), SOMAXCONN) != 0)
    throw_errno("cannot make the socket " + printable(path.native()));
  return socket;
}

std::optional<MessageSocket> MessageSocket::accept(const FileDescriptor& listener) {
  FileDescriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) return std::nullopt;
  return MessageSocket(std::move(socket));
}

std::optional<MessageSocket> MessageSocket::connect(const std::filesystem::path& path) {
  FileDescriptor socket = new_message_socket();
  if (!call_with_path(::connect, socket, path)) return std::nullopt;
  return MessageSocket(std::move(socket));
}

void MessageSocket::send(Message message) {
  ended_ |= waiting_.size() == max_waiting;
  if (ended_) return;
  waiting_.push_back(std::move(message));
  flush();
}

bool MessageSocket::flush() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const RingFiles& ring = waiting_.front().ring;
    Envelope envelope(waiting_.front().bytes);
    if (ring.memory) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      *rights = {.cmsg_len = CMSG_LEN(sizeof(RingNumbers)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      store(CMSG_DATA(rights), RingNumbers{ring.memory.get(), ring.doorbell.get()});
    } else if (const FileDescriptor& udp_socket = waiting_.front().udp_socket) {
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      store(CMSG_DATA(rights), udp_socket.get());
    } else {
      envelope.header.msg_controllen = 0;
    }
    // After any other failure the peer has gone, which `receive` reports once it has read what the peer left.
    if (sendmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
        (errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM))
      return false;
  }
  return true;
}

MessageSocket::Next MessageSocket::peek() const {
  msghdr header{};
  if (recvmsg(socket_.get(), &header, MSG_DONTWAIT | MSG_PEEK) < 0 && errno == EAGAIN) return Next::nothing;
  return (header.msg_flags & MSG_CTRUNC) != 0 ? Next::message_with_files : Next::message;
}

std::optional<MessageSocket::Message> MessageSocket::receive() {
  std::array<std::uint8_t, max_message_bytes> bytes;
  Received received = receive_with_files(socket_.get(), bytes);
  if (received.size < 0) {
    // A reset is reported ahead of the messages that came before it.
    ended_ |= errno != EAGAIN && errno != ECONNRESET;
    return std::nullopt;
  }
  Message message{.bytes = {bytes.begin(), bytes.begin() + received.size}};
  std::vector<FileDescriptor>& files = received.files;
  if (received.lost_files)
    message.lost_ring = RingLoss::no_descriptor;
  else if (received.size > 0 && files.size() == 2 && is_ring_memory(files[0]) && is_doorbell(files[1]))
    message.ring = {std::move(files[0]), std::move(files[1])};
  else if (files.size() == 1 && is_udp_socket(files[0]))
    message.udp_socket = std::move(files[0]);
  else if (!files.empty())
    message.lost_ring = RingLoss::not_a_ring;
  for (FileDescriptor& unwanted : files) close_in_background(std::move(unwanted));
  if (received.size > 0) return message;
  ended_ = true;
  return std::nullopt;
}

void MessageSocket::hang_up() {
  ended_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
  close_in_background(std::move(socket_));
  for (Message& unsent : std::exchange(waiting_, {})) close_in_background(std::move(unsent.ring.doorbell));
}

}  // namespace uroce::shm

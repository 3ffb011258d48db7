#include "socket_connection.hpp"

#include <sys/socket.h>

#include <array>

#include <uroce/base/bytes.hpp>

namespace uroce::testbed {
namespace {

/// The body's length, and the kind.
constexpr std::size_t message_header_bytes = 5;

bool may_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void SocketConnection::send(const Message& message) {
  if (!socket_) return;
  std::array<std::uint8_t, message_header_bytes> header{};
  store_be32(header.data(), message.body.size());
  header.back() = static_cast<std::uint8_t>(message.kind);
  unsent_.append(header.begin(), header.end()).append(message.body);
  flush();
}

void SocketConnection::flush() {
  while (sent_ < unsent_.size()) {
    const ssize_t count = ::send(socket_.get(), &unsent_[sent_], unsent_.size() - sent_, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && may_retry()) return;
    // `receive` tells of a broken connection, after what had arrived on it.
    if (count < 0) break;
    sent_ += count;
  }
  unsent_.clear();
  sent_ = 0;
}

std::optional<Message> SocketConnection::receive() {
  if (!socket_) return std::nullopt;
  flush();
  std::array<char, 16384> piece;
  while (next_length() <= max_next_bytes_) {
    if (std::optional<Message> message = take_whole_message()) return message;
    const ssize_t count = recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count < 0 && may_retry()) return std::nullopt;
    if (count <= 0) break;
    received_.append(piece.data(), count);
  }
  socket_ = {};
  const bool is_too_long = next_length() > max_next_bytes_;
  received_ = {};
  return Message{Message::Kind::lost,
                 is_too_long ? "what answers there is not `uroce traffic`; check --meet" : "its process has ended"};
}

std::size_t SocketConnection::next_length() const {
  return received_.size() < message_header_bytes ? 0
                                                 : load_be32(reinterpret_cast<const std::uint8_t*>(received_.data()));
}

std::optional<Message> SocketConnection::take_whole_message() {
  const std::size_t length = next_length();
  if (received_.size() < message_header_bytes + length) return std::nullopt;
  Message message{static_cast<Message::Kind>(received_[message_header_bytes - 1]),
                  received_.substr(message_header_bytes, length)};
  received_.erase(0, message_header_bytes + length);
  max_next_bytes_ = max_body_bytes;
  return message;
}

}  // namespace uroce::testbed

#pragma once

#include <uroce/base/file_descriptor.hpp>
#include <uroce/testbed/control_connection.hpp>

namespace uroce::testbed {

/// Over a connected stream socket.
class SocketConnection final : public ControlConnection {
 public:
  static constexpr std::size_t max_body_bytes = 1 << 30;

  /// The connection is lost if its first message is longer than `max_first_bytes`.
  explicit SocketConnection(FileDescriptor socket, std::size_t max_first_bytes = max_body_bytes)
      : socket_(std::move(socket)), max_next_bytes_(max_first_bytes) {}

  void send(const Message& message) override;
  std::optional<Message> receive() override;
  bool has_unsent() const override { return socket_ && !unsent_.empty(); }

 private:
  void flush();
  /// Of the message that is arriving; 0 until its header has.
  std::size_t next_length() const;
  std::optional<Message> take_whole_message();

  FileDescriptor socket_;
  std::size_t max_next_bytes_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::string received_;
};

}  // namespace uroce::testbed

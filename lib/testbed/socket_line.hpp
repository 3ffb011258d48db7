#pragma once

#include <uroce/base/file_descriptor.hpp>
#include <uroce/testbed/line.hpp>

namespace uroce::testbed {

/// Over a connected stream socket.
class SocketLine final : public Line {
 public:
  explicit SocketLine(FileDescriptor socket) : socket_(std::move(socket)) {}

  void send(const Message& message) override;
  std::optional<Message> receive() override;
  bool has_unsent() const override { return socket_ && !unsent_.empty(); }

 private:
  void flush();
  std::optional<Message> take_whole_message();

  FileDescriptor socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  std::string received_;
};

}  // namespace uroce::testbed

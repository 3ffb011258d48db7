#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <vector>

#include <uroce/shm/frame_ring.hpp>

namespace uroce::shm {

/// Why a message that came with descriptors has no ring.
enum class RingLoss : std::uint8_t { not_a_ring, no_descriptor };

/// One end of a Unix connection that carries short messages, each with or without a ring. No call blocks.
class MessageSocket {
 public:
  static constexpr std::size_t max_message_bytes = 2048;
  /// The connection is given up when this many messages wait for a peer that reads none.
  static constexpr std::size_t max_waiting = 1 << 15;

  struct Message {
    std::vector<std::uint8_t> bytes{};
    RingFiles ring{};
    std::optional<RingLoss> lost_ring{};
    /// In place of a ring.
    FileDescriptor udp_socket{};
  };

  enum class Next : std::uint8_t { nothing, message, message_with_files };

  explicit MessageSocket(FileDescriptor socket) : socket_(std::move(socket)) {}

  /// The socket takes connections once its mode is set. Throws std::system_error.
  static FileDescriptor listen(const std::filesystem::path& path, mode_t mode, std::optional<gid_t> group = {});
  // Where these return nothing, errno says why.
  static std::optional<MessageSocket> accept(const FileDescriptor& listener);
  static std::optional<MessageSocket> connect(const std::filesystem::path& path);

  void send(Message message);
  /// Sends what had to wait. False while some still has to.
  bool flush();
  /// What `receive` would find. The connection's end counts as a message.
  Next peek() const;
  std::optional<Message> receive();
  /// Ends the connection to a peer that is not trusted, which could make the destructor block.
  void hang_up();
  /// The peer has closed the connection, or has stopped reading.
  bool ended() const { return ended_; }
  /// How many messages have still to be sent.
  std::size_t waiting() const { return waiting_.size(); }
  int descriptor() const { return socket_.get(); }

 private:
  FileDescriptor socket_;
  std::deque<Message> waiting_;
  bool ended_ = false;
};

}  // namespace uroce::shm

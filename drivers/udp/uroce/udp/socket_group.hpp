#pragma once

#include <memory>
#include <span>
#include <vector>

#include <uroce/udp/socket.hpp>

namespace uroce::udp {

/// Sockets that share port 4791, so that several processes can each read their own frames. The kernel chooses among
/// them by a datagram's destination QP, and gives the first socket all that no range claims.
class SocketGroup {
 public:
  /// The kernel limits the size of the program that chooses.
  static constexpr std::size_t max_sockets = 256;

  struct Range {
    std::uint32_t first_qp = 0;
    std::uint32_t end_qp = 0;
    std::size_t socket = 0;
  };

  /// `first` comes from `open_socket`, for all addresses.
  SocketGroup(std::shared_ptr<const FileDescriptor> first, std::string interface)
      : first_(std::move(first)), interface_(std::move(interface)) {}

  /// The index of a socket that nobody uses. Nothing if there can be no more.
  std::optional<std::size_t> take();
  void give_back(std::size_t index) { unused_.push_back(index); }
  const FileDescriptor& socket(std::size_t index) const { return further_.at(index); }
  /// The first range that holds a QP counts. False if the kernel refuses, and the earlier ranges then stay.
  bool steer(std::span<const Range> ranges);

 private:
  std::shared_ptr<const FileDescriptor> first_;
  std::string interface_;
  /// None is ever closed, because the kernel would then renumber the others.
  std::vector<FileDescriptor> further_;
  std::vector<std::size_t> unused_;
};

}  // namespace uroce::udp

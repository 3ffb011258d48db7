#pragma once

#include <array>
#include <functional>

#include <uroce/udp/socket.hpp>

namespace uroce::udp {

/// The sockets that a link sends from. A receiving NIC may join datagrams that have the same ports (GRO), and the
/// kernel then gives them all to one socket of a `SocketGroup`. So frames for different processes leave from different
/// ports.
class Sources {
 public:
  /// Tells the processes of a host apart by the numbers of their QPs.
  using ProcessOf = std::function<std::size_t(std::uint32_t qp)>;

  struct Source {
    int socket = -1;
    std::uint16_t port = wire::roce_udp_port;
  };

  /// With no `process_of`, or when no other can be opened, it sends from the link's `own` socket.
  Sources(int own, std::string interface, ProcessOf process_of)
      : own_(own), interface_(std::move(interface)), process_of_(std::move(process_of)) {}

  Source for_qp(std::uint32_t qp) {
    if (!process_of_) return {own_};
    std::optional<SourceSocket>& source = further_[process_of_(qp) % further_.size()];
    if (!source) source = open();
    return source->socket ? Source{source->socket.get(), source->port} : Source{own_};
  }

  void for_each(const std::function<void(int socket)>& visit) const {
    visit(own_);
    for (const std::optional<SourceSocket>& source : further_)
      if (source && source->socket) visit(source->socket.get());
  }

 private:
  SourceSocket open() const try { return open_source_socket(interface_); } catch (const std::system_error&) {
    return {};
  }

  int own_;
  std::string interface_;
  ProcessOf process_of_;
  std::array<std::optional<SourceSocket>, 16> further_;
};

}  // namespace uroce::udp

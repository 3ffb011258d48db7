#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <list>
#include <thread>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>

#include "meeting.hpp"
#include "socket_line.hpp"
#include "watched_line.hpp"

namespace uroce::testbed {
namespace {

constexpr std::chrono::seconds meeting_patience{60};

// Anything may call the first host's port. A host greets as it connects, so these limits cost it nothing.
constexpr std::size_t max_greeting_bytes = 1024;
constexpr std::size_t max_ungreeted_callers = 64;
constexpr std::chrono::seconds greeting_patience{5};
constexpr int accepts_per_look = 512;

struct Caller {
  std::unique_ptr<Line> line;
  Time dropped_at;
};

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressList look_up(const std::string& place) {
  const std::size_t colon = place.rfind(':');
  const bool has_port = colon != std::string::npos && (place.find(':') == colon || place[colon - 1] == ']');
  std::string host = has_port ? place.substr(0, colon) : place;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::uint64_t port = has_port ? parse_integer(place.substr(colon + 1)) : 18516;
  if (port == 0 || port > UINT16_MAX) throw std::invalid_argument("give a port from 1 to 65535");

  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found); error != 0)
    throw std::invalid_argument(fmt::format("\"{}\": {}; give the first host's address, as in 192.0.2.1:18516",
                                            printable(host), gai_strerror(error)));
  return {found, freeaddrinfo};
}

void turn_on(const FileDescriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Sockets that it accepts inherit the option.
FileDescriptor stream_socket(const addrinfo& address) {
  FileDescriptor made(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  if (!made) throw_errno("cannot make a socket");
  turn_on(made, IPPROTO_TCP, TCP_NODELAY);
  return made;
}

class TcpPeers final : public Peers {
 public:
  TcpPeers(const std::string& place, std::uint32_t rank, std::vector<std::string> names,
           std::function<bool()> stop_requested)
      : place_(printable(place)),
        rank_(rank),
        names_(std::move(names)),
        stop_requested_(std::move(stop_requested)),
        lines_(names_.size()) {
    const AddressList address = look_up(place);
    rank == 0 ? welcome_all(*address) : call(*address);
  }

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return names_.size(); }
  Line& line_to(std::uint32_t rank) override { return *lines_.at(rank); }
  std::uint32_t heir() const override { return rank_; }
  bool shares_output() const override { return false; }

 private:
  void welcome_all(const addrinfo& address) {
    const FileDescriptor listener = stream_socket(address);
    turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
    // A host is then accepted together with its greeting, and no crowd of other callers can push it out.
    turn_on(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT);
    if (bind(listener.get(), address.ai_addr, address.ai_addrlen) != 0 || listen(listener.get(), SOMAXCONN) != 0)
      throw_errno(fmt::format("cannot listen at {}, which must be an address of this machine's kernel", place_));

    std::list<Caller> callers;
    for (missing_.assign(names_.begin() + 1, names_.end()); !missing_.empty();) {
      wait_for(fmt::format("{}", joined(missing_)));
      callers.remove_if([&](Caller& caller) { return settle(caller); });
      for (int count = 0; count < accepts_per_look; ++count) {
        FileDescriptor socket(accept(listener.get(), nullptr, nullptr));
        if (!socket) break;
        Caller caller{std::make_unique<SocketLine>(std::move(socket), max_greeting_bytes),
                      steady_now() + greeting_patience};
        if (!settle(caller)) callers.push_back(std::move(caller));
        if (callers.size() > max_ungreeted_callers) callers.pop_front();
      }
    }
  }

  /// Takes its line if it is a missing host. False while it may still greet.
  bool settle(Caller& caller) {
    const std::optional<Message> greeting = caller.line->receive();
    if (!greeting) return steady_now() > caller.dropped_at;
    if (greeting->kind == Message::Kind::hello && std::erase(missing_, greeting->body) != 0) {
      // The caller takes nothing long from this end either, until it has been answered.
      caller.line->send({Message::Kind::alive});
      lines_[std::ranges::find(names_, greeting->body) - names_.begin()] = std::move(caller.line);
    }
    return true;
  }

  void call(const addrinfo& address) {
    for (;; wait_for(names_.front())) {
      FileDescriptor socket = stream_socket(address);
      if (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) continue;
      if (pollfd done{socket.get(), POLLOUT, 0}; poll(&done, 1, 2000) != 1 || done.revents != POLLOUT) continue;
      lines_.front() = std::make_unique<SocketLine>(std::move(socket), max_greeting_bytes);
      lines_.front()->send({Message::Kind::hello, names_[rank_]});
      return;
    }
  }

  void wait_for(const std::string& whom) const {
    if (stop_requested_()) throw std::runtime_error(fmt::format("stopped while waiting for {}", whom));
    if (steady_now() > gives_up_at_)
      throw std::runtime_error(fmt::format("{} did not come within {} s; start each with --host and --meet {}", whom,
                                           meeting_patience.count(), place_));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  std::string place_;
  std::uint32_t rank_;
  std::vector<std::string> names_;
  std::vector<std::string> missing_;
  std::function<bool()> stop_requested_;
  std::vector<std::unique_ptr<Line>> lines_;
  Time gives_up_at_ = steady_now() + meeting_patience;
};

}  // namespace

std::unique_ptr<Peers> meet_at(const std::string& place, std::uint32_t rank, const std::vector<std::string>& names,
                               const std::function<bool()>& stop_requested) {
  return std::make_unique<TcpPeers>(place, rank, names, stop_requested);
}

}  // namespace uroce::testbed

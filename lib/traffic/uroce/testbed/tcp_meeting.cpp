#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <fmt/format.h>

#include <list>
#include <thread>
#include <utility>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>

#include "heartbeat_connection.hpp"
#include "meeting.hpp"
#include "socket_connection.hpp"

namespace uroce::testbed {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds meeting_timeout{60};

// Anything may connect to the first host's port. A real host says hello at once, so these limits do not affect it.
constexpr std::size_t max_hello_bytes = 1024;
constexpr std::size_t max_silent_callers = 64;
constexpr std::chrono::seconds hello_timeout{5};
constexpr int accepts_per_poll = 512;

struct Caller {
  std::unique_ptr<ControlConnection> connection;
  Time deadline;
};

tcp::endpoint resolve_place(boost::asio::io_context& io, const std::string& place) {
  const std::size_t colon = place.rfind(':');
  const bool has_port = colon != std::string::npos && (place.find(':') == colon || place[colon - 1] == ']');
  std::string host = has_port ? place.substr(0, colon) : place;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::uint64_t port = has_port ? parse_integer(place.substr(colon + 1)) : 18516;
  if (port == 0 || port > UINT16_MAX) throw std::invalid_argument("give a port from 1 to 65535");

  // Asio would take an empty name for this machine.
  error_code error = boost::asio::error::host_not_found;
  if (!host.empty())
    if (const auto found = tcp::resolver(io).resolve(host, std::to_string(port), error); !error) return *found.begin();
  throw std::invalid_argument(fmt::format("\"{}\": {}; give the first host's address, as in 192.0.2.1:18516",
                                          printable(host), error.message()));
}

std::unique_ptr<ControlConnection> connection_over(tcp::socket& socket) {
  error_code already_reset;
  std::ignore = socket.set_option(tcp::no_delay(true), already_reset);
  return std::make_unique<SocketConnection>(FileDescriptor(socket.release()), max_hello_bytes);
}

class TcpPeers final : public Peers {
 public:
  TcpPeers(const std::string& place, std::uint32_t rank, std::vector<std::string> names,
           std::function<bool()> stop_requested)
      : place_(printable(place)),
        rank_(rank),
        names_(std::move(names)),
        stop_requested_(std::move(stop_requested)),
        connections_(names_.size()) {
    // It ends here, before any host's process is forked.
    boost::asio::io_context io;
    const tcp::endpoint address = resolve_place(io, place);
    rank == 0 ? accept_followers(io, address) : connect_to_leader(io, address);
  }

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return names_.size(); }
  ControlConnection& connection_to(std::uint32_t rank) override { return *connections_.at(rank); }
  std::uint32_t successor() const override { return rank_; }
  bool shares_output() const override { return false; }

 private:
  tcp::acceptor listen_at(boost::asio::io_context& io, const tcp::endpoint& address) const try {
    tcp::acceptor acceptor(io, address);
    acceptor.non_blocking(true);
    // A host is then accepted together with its hello, so a flood of other callers cannot push it out.
    const int on = 1;
    setsockopt(acceptor.native_handle(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &on, sizeof on);
    return acceptor;
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format("cannot listen at {}, which must be an address of this machine's kernel: {}",
                                         place_, error.code().message()));
  }

  void accept_followers(boost::asio::io_context& io, const tcp::endpoint& address) {
    tcp::acceptor acceptor = listen_at(io, address);
    std::list<Caller> callers;
    for (missing_.assign(names_.begin() + 1, names_.end()); !missing_.empty();) {
      wait_for(fmt::format("{}", joined(missing_)));
      callers.remove_if([&](Caller& caller) { return poll_hello(caller); });
      for (int count = 0; count < accepts_per_poll; ++count) {
        error_code error;
        tcp::socket socket = acceptor.accept(error);
        if (error) break;
        Caller caller{connection_over(socket), steady_now() + hello_timeout};
        if (!poll_hello(caller)) callers.push_back(std::move(caller));
        if (callers.size() > max_silent_callers) callers.pop_front();
      }
    }
  }

  /// Keeps the caller's connection if it is a missing host. Returns false while it still has time to say hello.
  bool poll_hello(Caller& caller) {
    const std::optional<Message> hello = caller.connection->receive();
    if (!hello) return steady_now() > caller.deadline;
    if (hello->kind == Message::Kind::hello && std::erase(missing_, hello->body) != 0) {
      // The caller limits the length of its first message too, so send it a short one.
      caller.connection->send({Message::Kind::alive});
      connections_[std::ranges::find(names_, hello->body) - names_.begin()] = std::move(caller.connection);
    }
    return true;
  }

  void connect_to_leader(boost::asio::io_context& io, const tcp::endpoint& address) {
    for (;; wait_for(names_.front())) {
      tcp::socket socket(io);
      socket.async_connect(address, [this, &socket](const error_code& error) {
        if (!error && socket.is_open()) connections_.front() = connection_over(socket);
      });
      io.restart();
      // Closing the socket ends an attempt that got no answer.
      if (io.run_one_for(std::chrono::seconds(2)) == 0) socket.close();
      io.run();
      if (connections_.front()) break;
    }
    connections_.front()->send({Message::Kind::hello, names_[rank_]});
  }

  void wait_for(const std::string& whom) const {
    if (stop_requested_()) throw std::runtime_error(fmt::format("stopped while waiting for {}", whom));
    if (steady_now() > deadline_)
      throw std::runtime_error(fmt::format("{} did not come within {} s; start each with --host and --meet {}", whom,
                                           meeting_timeout.count(), place_));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  std::string place_;
  std::uint32_t rank_;
  std::vector<std::string> names_;
  std::vector<std::string> missing_;
  std::function<bool()> stop_requested_;
  std::vector<std::unique_ptr<ControlConnection>> connections_;
  Time deadline_ = steady_now() + meeting_timeout;
};

}  // namespace

std::unique_ptr<Peers> meet_at(const std::string& place, std::uint32_t rank, const std::vector<std::string>& names,
                               const std::function<bool()>& stop_requested) {
  return std::make_unique<TcpPeers>(place, rank, names, stop_requested);
}

}  // namespace uroce::testbed

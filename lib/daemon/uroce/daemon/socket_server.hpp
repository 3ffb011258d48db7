#pragma once

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include <functional>
#include <list>
#include <memory>

#include <uroce/base/pinned.hpp>

namespace uroce::daemon {

/// Accepts clients. It closes one that exceeds the time limit, and the oldest when there are too many.
template <typename Protocol>
class SocketServer : Pinned {
 public:
  using Acceptor = typename Protocol::acceptor;

  /// It is closed once no handler holds it.
  struct Client {
    explicit Client(typename Protocol::socket accepted) : socket(std::move(accepted)), timer(socket.get_executor()) {}

    void close() {
      boost::system::error_code ignored;
      std::ignore = socket.close(ignored);
    }

    typename Protocol::socket socket;
    boost::asio::steady_timer timer;
    bool has_no_time_limit = false;
  };
  using Serve = std::function<void(std::shared_ptr<Client>)>;

  SocketServer(Acceptor acceptor, Serve serve)
      : acceptor_(std::move(acceptor)), pause_(acceptor_.get_executor()), serve_(std::move(serve)) {
    accept();
  }

 private:
  static constexpr std::size_t max_clients = 64;
  static constexpr std::chrono::seconds time_limit{10};

  void accept() {
    acceptor_.async_accept([this](boost::system::error_code error, typename Protocol::socket socket) {
      if (!error) admit(std::make_shared<Client>(std::move(socket)));
      // An error such as a lack of descriptors would come again at once.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](boost::system::error_code) { accept(); });
    });
  }

  void admit(const std::shared_ptr<Client>& client) {
    clients_.remove_if(
        [](const std::weak_ptr<Client>& known) { return known.expired() || known.lock()->has_no_time_limit; });
    if (clients_.size() == max_clients) {
      clients_.front().lock()->close();
      clients_.pop_front();
    }
    client->timer.expires_after(time_limit);
    client->timer.async_wait([known = clients_.emplace_back(client)](boost::system::error_code) {
      if (const auto late = known.lock(); late && !late->has_no_time_limit) late->close();
    });
    serve_(client);
  }

  Acceptor acceptor_;
  boost::asio::steady_timer pause_;
  Serve serve_;
  std::list<std::weak_ptr<Client>> clients_;
};

}  // namespace uroce::daemon

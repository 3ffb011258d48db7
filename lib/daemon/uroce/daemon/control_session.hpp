#pragma once

#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/write.hpp>

#include <uroce/base/text.hpp>
#include <uroce/daemon/control_socket.hpp>
#include <uroce/daemon/operations.hpp>
#include <uroce/daemon/socket_server.hpp>
#include <uroce/json/json.hpp>

namespace uroce::daemon {

using ControlServer = SocketServer<boost::asio::local::stream_protocol>;

/// One client of the control socket: see control_socket.hpp.
class ControlSession : public std::enable_shared_from_this<ControlSession> {
 public:
  ControlSession(std::shared_ptr<ControlServer::Client> client, Operations& daemon)
      : client_(std::move(client)), daemon_(daemon) {}

  void start() {
    boost::asio::async_read_until(client_->socket, boost::asio::dynamic_buffer(request_, max_request_bytes), '\n',
                                  [self = shared_from_this()](Error error, std::size_t size) {
                                    if (!error || error == boost::asio::error::not_found) self->answer(size);
                                  });
  }

 private:
  using Error = boost::system::error_code;

  static constexpr std::size_t max_request_bytes = 256;

  void answer(std::size_t request_size) {
    Json reply;
    try {
      reply = perform(trim(std::string_view(request_).substr(0, request_size)));
    } catch (const std::exception& failure) {
      reply = {{"ok", false}, {"error", failure.what()}};
    }
    const std::string line = json_text(reply) + '\n';
    output_.assign(line.begin(), line.end());
    send();
  }

  Json perform(std::string_view request) {
    if (request == status_request) return daemon_.status(true).to_json();
    if (request != capture_request) throw std::runtime_error("unknown request; send `status` or `capture`");
    capture_ = daemon_.start_capture();
    client_->has_no_time_limit = true;
    client_->socket.async_read_some(boost::asio::buffer(request_),
                                    [self = shared_from_this()](Error, std::size_t) { self->ending_ = true; });
    return {{"ok", true}};
  }

  void send() {
    boost::asio::async_write(client_->socket, boost::asio::buffer(output_),
                             [self = shared_from_this()](Error error, std::size_t) {
                               if (error || !self->capture_) {
                                 self->client_->close();
                                 return;
                               }
                               self->client_->timer.expires_after(std::chrono::milliseconds(2));
                               self->client_->timer.async_wait([self](Error) { self->send_frames(); });
                             });
  }

  void send_frames() {
    output_.clear();
    capture_->take(output_);
    if (ending_) {
      output_.resize(output_.size() + sizeof(CapturedFrame));
      store(&output_[output_.size() - sizeof(CapturedFrame)], CapturedFrame{.missed = capture_->missed()});
      capture_.reset();
    }
    send();
  }

  std::shared_ptr<ControlServer::Client> client_;
  Operations& daemon_;
  std::string request_;
  std::vector<std::uint8_t> output_;
  std::shared_ptr<LiveCapture> capture_;
  bool ending_ = false;
};

}  // namespace uroce::daemon

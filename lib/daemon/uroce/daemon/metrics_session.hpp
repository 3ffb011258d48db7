#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <uroce/base/joined.hpp>
#include <uroce/daemon/operations.hpp>
#include <uroce/daemon/socket_server.hpp>

namespace uroce::daemon {

namespace http = boost::beast::http;

using MetricsServer = SocketServer<boost::asio::ip::tcp>;

/// One HTTP request for /metrics or /healthz.
class MetricsSession : public std::enable_shared_from_this<MetricsSession> {
 public:
  MetricsSession(std::shared_ptr<MetricsServer::Client> client, Operations& daemon)
      : client_(std::move(client)), daemon_(daemon) {}

  void start() {
    http::async_read(
        client_->socket, input_, request_,
        [self = shared_from_this()](boost::system::error_code error, std::size_t) { self->answer(!error); });
  }

 private:
  void answer(bool understood) {
    const auto path = request_.target().substr(0, request_.target().find('?'));
    try {
      if (!understood || request_.method() != http::verb::get)
        respond(understood ? http::status::method_not_allowed : http::status::bad_request, "use GET /metrics\n");
      else if (path == "/healthz")
        report_health(daemon_.status(false).faults());
      else if (path != "/metrics")
        respond(http::status::not_found, "the metrics are at /metrics, and the daemon's health at /healthz\n");
      else
        respond(http::status::ok, daemon_.status(false).to_metrics());
    } catch (const std::runtime_error& failure) {
      respond(http::status::service_unavailable, failure.what());
    }
  }

  void report_health(const std::vector<std::string>& faults) {
    respond(faults.empty() ? http::status::ok : http::status::service_unavailable,
            (faults.empty() ? "ok" : joined(faults, "\n")) + '\n');
  }

  void respond(http::status status, std::string body) {
    response_ = {status, 11, std::move(body)};
    response_.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response_.keep_alive(false);
    response_.prepare_payload();
    http::async_write(client_->socket, response_,
                      [self = shared_from_this()](boost::system::error_code, std::size_t) {});
  }

  std::shared_ptr<MetricsServer::Client> client_;
  Operations& daemon_;
  boost::beast::flat_buffer input_{16 << 10};
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

}  // namespace uroce::daemon

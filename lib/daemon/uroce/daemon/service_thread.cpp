#include "service_thread.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>

#include "control_session.hpp"
#include "log.hpp"
#include "metrics_session.hpp"

namespace uroce::daemon {

namespace asio = boost::asio;

struct ServiceThread::Asio : Pinned {
  ~Asio() { context.stop(); }

  void run() {
    const auto busy = asio::make_work_guard(context);
    while (!context.stopped()) {
      try {
        context.run();
      } catch (const std::exception& failure) {
        log::error(fmt::format("while serving a client: {}", failure.what()));
      }
    }
  }

  void await_signal(Operations& daemon) {
    signals.async_wait([this, &daemon](boost::system::error_code, int signal) {
      await_signal(daemon);
      signal == SIGHUP ? daemon.reload() : daemon.stop();
    });
  }

  void keep_verifying_files(Operations& daemon) {
    file_timer.expires_after(std::chrono::milliseconds(200));
    file_timer.async_wait([this, &daemon](boost::system::error_code) {
      keep_verifying_files(daemon);
      daemon.verify_files();
    });
  }

  asio::io_context context;
  asio::steady_timer file_timer{context};
  asio::signal_set signals{context, SIGHUP, SIGINT, SIGTERM};
  std::optional<MetricsServer::Acceptor> metrics_port;
  std::optional<MetricsServer> metrics;
  std::optional<ControlServer> control;
  std::jthread thread{[this] { run(); }};
};

ServiceThread::ServiceThread(const MetricsConfig& metrics) : asio_(std::make_unique<Asio>()) {
  if (!metrics.enabled) return;
  const asio::ip::tcp::endpoint endpoint(asio::ip::make_address(metrics.address.to_string()), metrics.port);
  try {
    const auto bound = asio_->metrics_port.emplace(asio_->context, endpoint).local_endpoint();
    metrics_url_ = (std::ostringstream() << "http://" << bound << "/metrics").str();
  } catch (const boost::system::system_error& failure) {
    const std::string message =
        fmt::format("cannot serve metrics on {} port {} ({}); give [metrics] another `address` or `port`",
                    metrics.address.to_string(), metrics.port, failure.code().message());
    if (metrics.asked_for) throw std::runtime_error(message);
    log::info(message);
  }
}

ServiceThread::~ServiceThread() = default;

void ServiceThread::start(const ControlSocket& socket, Operations& daemon) {
  asio::post(asio_->context, [&parts = *asio_, &socket, &daemon] {
    parts.await_signal(daemon);
    parts.keep_verifying_files(daemon);
    parts.control.emplace(ControlServer::Acceptor(parts.context, asio::local::stream_protocol(), socket.duplicate()),
                          [&daemon](const auto& client) { std::make_shared<ControlSession>(client, daemon)->start(); });
    if (parts.metrics_port)
      parts.metrics.emplace(std::move(*parts.metrics_port), [&daemon](const auto& client) {
        std::make_shared<MetricsSession>(client, daemon)->start();
      });
  });
}

void ServiceThread::finish() {
  asio_.reset();
  // Asio has just restored their defaults, and a second signal must not cut the shutdown short.
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
}

}  // namespace uroce::daemon

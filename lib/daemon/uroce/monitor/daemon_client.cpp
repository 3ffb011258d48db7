#include "daemon_client.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <cstring>

#include <uroce/base/unix_address.hpp>
#include <uroce/daemon/control_socket.hpp>

namespace uroce::monitor {

DaemonClient::DaemonClient(const std::filesystem::path& socket, std::string_view request)
    : socket_(unix_stream_socket()) {
  const timeval timeout{.tv_sec = 15, .tv_usec = 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof timeout);

  const std::filesystem::path first = socket.empty() ? default_control_socket() : socket;
  if (!call_with_path(connect, socket_, first)) {
    const int error = errno;
    if (!socket.empty() || !call_with_path(connect, socket_, system_control_socket))
      throw std::runtime_error(
          fmt::format("cannot reach uroced at {} ({}); start it, run this as its user, or give --socket",
                      first.native(), std::strerror(error)));
  }
  const std::string line = std::string(request) + '\n';
  if (send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) throw_errno("cannot ask uroced");
}

Json DaemonClient::answer() {
  constexpr std::size_t longest_answer = 256 << 20;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(15);
  std::size_t end = 0;
  while ((end = std::find(input_.begin() + end, input_.end(), '\n') - input_.begin()) == input_.size())
    if (!receive() || std::chrono::steady_clock::now() > deadline || end > longest_answer)
      throw std::runtime_error("uroced does not answer; check that it is running, and see its log");
  Json json = Json::parse(received().first(end), nullptr, false);
  consume(end + 1);
  if (!json.contains("ok")) throw std::runtime_error("that socket is not uroced's; check --socket");
  if (json["ok"] != true) throw std::runtime_error("uroced says: " + json.value("error", ""));
  return json;
}

bool DaemonClient::receive() {
  input_.erase(input_.begin(), input_.begin() + std::exchange(used_, 0));
  pollfd readable{socket_.get(), POLLIN, 0};
  if (poll(&readable, 1, 100) <= 0) return true;
  std::array<std::uint8_t, 64 << 10> bytes;
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count > 0) input_.insert(input_.end(), bytes.begin(), bytes.begin() + count);
  return count > 0;
}

void DaemonClient::end_request() { shutdown(socket_.get(), SHUT_WR); }

Json daemon_status(const std::filesystem::path& socket) {
  return DaemonClient(socket, daemon::status_request).answer();
}

std::uint64_t number_at(const Json& object, const std::string& key) {
  return object.at(key).is_null() ? 0 : object.at(key).get<std::uint64_t>();
}

std::string text_at(const Json& object, const std::string& key) {
  return object.at(key).is_null() ? "" : object.at(key).get<std::string>();
}

std::string purpose_of(const Json& qp) {
  std::string purpose = text_at(qp, "service");
  for (const char* key : {"region", "subsystem"})
    if (qp.value(key, Json()).is_string()) purpose += " " + text_at(qp, key);
  return purpose;
}

}  // namespace uroce::monitor

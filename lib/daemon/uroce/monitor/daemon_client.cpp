#include "daemon_client.hpp"

#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/socket.h>

#include <chrono>

#include <uroce/daemon/control_socket.hpp>

namespace uroce::cli {

Option socket_option() { return {"--socket", "PATH", "The daemon's control socket (this user's, else the system's)"}; }

DaemonClient::DaemonClient(const Arguments& arguments, std::string_view request)
    : socket_(daemon::send_control_request(arguments.text("--socket"), request)) {}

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

Json daemon_status(const Arguments& arguments) { return DaemonClient(arguments, daemon::status_request).answer(); }

std::uint64_t number_at(const Json& object, const std::string& key) {
  return object.at(key).is_null() ? 0 : object.at(key).get<std::uint64_t>();
}

std::string text_at(const Json& object, const std::string& key) {
  return object.at(key).is_null() ? "" : object.at(key).get<std::string>();
}

std::string purpose_of(const Json& qp) {
  return text_at(qp, "service") + (qp.at("region").is_null() ? "" : " " + text_at(qp, "region"));
}

}  // namespace uroce::cli

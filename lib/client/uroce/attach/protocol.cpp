#include "protocol.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <stdexcept>

#include <uroce/base/runtime_folder.hpp>
#include <uroce/base/text.hpp>
#include <uroce/base/valgrind.hpp>

#include "host_addresses.hpp"

namespace uroce::attach {
namespace {

template <std::size_t index = 0>
std::optional<Message> decode_as(std::size_t kind, Bytes body) {
  if constexpr (index < std::variant_size_v<Message>) {
    using Body = std::variant_alternative_t<index, Message>;
    static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) < shm::MessageSocket::max_message_bytes);
    if (kind != index) return decode_as<index + 1>(kind, body);
    if (body.size() == sizeof(Body)) return load<Body>(body.data());
  }
  return std::nullopt;
}

const char* explain(Denial denial) {
  if (denial == Denial::forbidden)
    return "the daemon serves only its own user, root and the `group` of its [control]; ask to join that, or use "
           "`uroce run --private`";
  if (denial == Denial::full)
    return "the daemon has no room for another program; end some, or use `uroce run --private`";
  return "the daemon is of another version of uroce; restart it, or use `uroce run --private`";
}

}  // namespace

void send(shm::MessageSocket& socket, const Message& message, shm::RingFiles ring, FileDescriptor udp_socket) {
  std::visit(
      [&](const auto& body) {
        std::vector<std::uint8_t> bytes(1 + sizeof body, message.index());
        store(&bytes[1], body);
        mark_initialised(bytes.data(), bytes.size());
        socket.send({.bytes = std::move(bytes), .ring = std::move(ring), .udp_socket = std::move(udp_socket)});
      },
      message);
}

std::optional<Message> decode(Bytes bytes) {
  return bytes.empty() ? std::nullopt : decode_as(bytes[0], bytes.subspan(1));
}

Greeting greet(shm::MessageSocket& daemon, shm::RingFiles ring) {
  constexpr int retry_ms = 10;
  const auto give_up_at = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  send(daemon, Hello{.network = network_namespace(), .addresses = host_address_list()}, std::move(ring));
  std::optional<shm::MessageSocket::Message> answer;
  while (!answer) {
    pollfd readable{daemon.descriptor(), POLLIN, 0};
    if (daemon.ended() || std::chrono::steady_clock::now() > give_up_at)
      throw std::runtime_error("the daemon does not answer; check that it is running, or use `uroce run --private`");
    daemon.flush();
    poll(&readable, 1, retry_ms);
    answer = daemon.receive();
  }
  const Message message = decode(answer->bytes).value_or(Denial::other_version);
  if (answer->lost_ring == shm::RingLoss::no_descriptor)
    throw std::runtime_error("this process has no descriptor to spare for the daemon's ring; raise `ulimit -n`");
  if (const auto* welcome = std::get_if<Welcome>(&message)) return {*welcome, std::move(answer->ring)};
  const auto* denial = std::get_if<Denial>(&message);
  throw std::runtime_error(explain(denial != nullptr ? *denial : Denial::other_version));
}

std::filesystem::path find_program_socket() {
  for (const std::filesystem::path& control : {default_control_socket(), {system_control_socket}})
    if (shm::MessageSocket::connect(program_socket_of(control))) return program_socket_of(control);
  return {};
}

shm::MessageSocket connect_to_port(std::filesystem::path first, PortIndex port) {
  if (first.empty()) first = find_program_socket();
  if (first.empty()) throw std::runtime_error("no uroced is running; start one, or start this with `uroce run --`");
  const std::filesystem::path path = socket_of_port(first, port);
  if (std::optional<shm::MessageSocket> socket = shm::MessageSocket::connect(path)) return std::move(*socket);
  if (port != 0 && (errno == ENOENT || errno == ECONNREFUSED) && shm::MessageSocket::connect(first))
    throw std::runtime_error(fmt::format("the daemon has no port {}; its ports count from 0", port));
  throw_errno("cannot reach the daemon at " + printable(path.native()));
}

}  // namespace uroce::attach

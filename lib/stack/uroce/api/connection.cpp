#include "connection.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce {

void api::OwnedExchange::wait() const {
  device_->wait_until([this] { return state() != ConnectionState::connecting; });
  if (state() != ConnectionState::established)
    throw std::runtime_error(error().empty() ? "the connection has been closed" : error());
}

PathLookup::PathLookup(Device& device, const IpAddress& peer, const PathOptions& options)
    : OwnedExchange(device, device.exchanges().look_up(peer, options)) {}

Connection::Connection(QueuePair& qp, const IpAddress& peer, std::uint16_t port, const ConnectOptions& options)
    : OwnedExchange(qp.device(), qp.device().exchanges().connect(qp.number(), peer, port, options)) {}

DatagramTarget Connection::target() const {
  const api::Exchange& found = exchange();
  if (!found.peer_address || found.incoming)
    throw std::invalid_argument("only the connecting end of an established UD connection has a target");
  return {&*found.peer_address, found.peer.qp, found.peer.qkey};
}

Connection ConnectionRequest::accept(QueuePair& qp, const ConnectOptions& options) && {
  if (&qp.device() != &device()) throw std::invalid_argument("the QP and the listener must belong to one device");
  device().exchanges().accept(exchange(), qp.number(), options);
  return Connection(std::move(*this));
}

void ConnectionRequest::reject(const PrivateData& private_data) && {
  device().exchanges().reject(exchange(), private_data);
  device().exchanges().close(exchange());
}

Listener::Listener(Device& device, std::uint16_t port, const ListenOptions& options)
    : OwnedExchange(device, device.exchanges().listen(options.space, port, options.backlog, options.shared)) {}

std::optional<ConnectionRequest> Listener::poll() {
  auto request = device().exchanges().take_request(exchange());
  if (!request) return std::nullopt;
  return ConnectionRequest(device(), std::move(request));
}

ConnectionRequest Listener::next(Duration timeout) {
  wait();
  if (!device().wait_until([this] { return !exchange().requests.empty(); }, timeout))
    throw std::runtime_error(fmt::format("nobody connected to port {} within {:g} s", port(), to_seconds(timeout)));
  return {device(), device().exchanges().take_request(exchange())};
}

}  // namespace uroce

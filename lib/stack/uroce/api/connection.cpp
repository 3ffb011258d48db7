#include "connection.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/api/cm_client.hpp>

namespace uroce {

// NOLINTNEXTLINE(bugprone-exception-escape): closing only moves a QP to ERR, which is always allowed
api::OwnedCmId::~OwnedCmId() {
  if (cm_id_) device_->cm_client().close(*cm_id_);
}

void api::OwnedCmId::wait() const {
  device_->wait_until([this] { return state() != ConnectionState::connecting; });
  if (state() != ConnectionState::established)
    throw std::runtime_error(error().empty() ? "the connection has been closed" : error());
}

PathLookup::PathLookup(Device& device, const IpAddress& peer, const PathOptions& options)
    : OwnedCmId(device, device.cm_client().look_up(peer, options)) {}

Connection::Connection(QueuePair& qp, const IpAddress& peer, std::uint16_t port, const ConnectOptions& options)
    : OwnedCmId(qp.device(), qp.device().cm_client().connect(qp.number(), peer, port, options)) {}

void Connection::close() { device().cm_client().close(cm_id()); }

DatagramTarget Connection::target() const {
  const api::CmId& found = cm_id();
  if (!found.peer_address || found.incoming)
    throw std::invalid_argument("only the connecting end of an established UD connection has a target");
  return {&*found.peer_address, found.peer.qp, found.peer.qkey};
}

Connection ConnectionRequest::accept(QueuePair& qp, const ConnectOptions& options) && {
  if (&qp.device() != &device()) throw std::invalid_argument("the QP and the listener must belong to one device");
  device().cm_client().accept(cm_id(), qp.number(), options);
  return Connection(std::move(*this));
}

void ConnectionRequest::reject(const PrivateData& private_data) && {
  device().cm_client().reject(cm_id(), private_data);
  device().cm_client().close(cm_id());
}

Listener::Listener(Device& device, std::uint16_t port, const ListenOptions& options)
    : OwnedCmId(device, device.cm_client().listen(options.space, port, options.backlog, options.shared)) {}

std::optional<ConnectionRequest> Listener::poll() {
  auto request = device().cm_client().take_request(cm_id());
  if (!request) return std::nullopt;
  return ConnectionRequest(device(), std::move(request));
}

ConnectionRequest Listener::next(Duration timeout) {
  wait();
  if (!device().wait_until([this] { return !cm_id().requests.empty(); }, timeout))
    throw std::runtime_error(fmt::format("nobody connected to port {} within {:g} s", port(), to_seconds(timeout)));
  return {device(), device().cm_client().take_request(cm_id())};
}

}  // namespace uroce

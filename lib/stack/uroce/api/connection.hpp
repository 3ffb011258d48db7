#pragma once

#include <uroce/api/cm_id.hpp>
#include <uroce/api/queues.hpp>

namespace uroce {

namespace api {
/// Closes its `CmId` when it is destroyed.
class OwnedCmId {
 public:
  OwnedCmId(Device& device, std::shared_ptr<CmId> cm_id) : device_(&device), cm_id_(std::move(cm_id)) {}
  OwnedCmId(OwnedCmId&&) = default;
  OwnedCmId& operator=(OwnedCmId&& other) noexcept {
    OwnedCmId replaced(std::move(other));
    std::swap(device_, replaced.device_);
    std::swap(cm_id_, replaced.cm_id_);
    return *this;
  }
  ~OwnedCmId();

  ConnectionState state() const { return cm_id_->state; }
  /// Why it closed. Empty if one end simply closed it.
  const std::string& error() const { return cm_id_->error; }
  /// Blocks until it is established. Throws std::runtime_error if it closes instead.
  void wait() const;

 protected:
  Device& device() const { return *device_; }
  CmId& cm_id() const { return *cm_id_; }

 private:
  Device* device_;
  std::shared_ptr<CmId> cm_id_;
};
}  // namespace api

/// Finds the path to a host or multicast group, for an `AddressHandle` or for `QueuePair::modify`.
class PathLookup : public api::OwnedCmId {
 public:
  PathLookup(Device& device, const IpAddress& peer, const PathOptions& options = {});

  /// Once established.
  const Path& path() const { return cm_id().path; }
};

/// Joins a QP to a peer's through the standard connection manager, and brings it to RTS. When either end closes it, the
/// QP's requests are flushed. For a UD QP it only finds the peer's QP.
class Connection : public api::OwnedCmId {
 public:
  /// Starts connecting. RC uses RDMA-CM's TCP port space, UC and XRC its IB space, and UD its UDP space. For XRC, the
  /// initiator connects and a target accepts.
  Connection(QueuePair& qp, const IpAddress& peer, std::uint16_t port, const ConnectOptions& options = {});

  void close();

  const Path& path() const { return cm_id().path; }
  /// From the peer's request, answer or refusal, padded with zeros.
  Bytes private_data() const { return cm_id().peer.private_data.bytes(); }
  /// One of `wire::reject_reason`, or 0 if the peer did not refuse.
  std::uint16_t reject_reason() const { return cm_id().reject_reason; }
  /// UD, at the connecting end and once established: where to send. It is valid while the connection is.
  DatagramTarget target() const;

 private:
  friend class ConnectionRequest;
  explicit Connection(OwnedCmId accepted) : OwnedCmId(std::move(accepted)) {}
};

/// A peer's request to connect. It is rejected if it is destroyed unanswered.
class ConnectionRequest : api::OwnedCmId {
 public:
  const IpAddress& peer() const { return cm_id().path.destination; }
  std::uint16_t peer_port() const { return cm_id().port; }
  QpType type() const { return cm_id().peer.type; }
  Bytes private_data() const { return cm_id().peer.private_data.bytes(); }

  /// The QP receives from now on, and can send once the connection is established.
  Connection accept(QueuePair& qp, const ConnectOptions& options = {}) &&;
  void reject(const PrivateData& private_data = {}) &&;

 private:
  friend class Listener;
  using OwnedCmId::OwnedCmId;
};

struct ListenOptions {
  PortSpace space = PortSpace::tcp;
  /// Requests beyond this many unanswered ones are ignored, so that their senders ask again.
  std::uint32_t backlog = 128;
  /// Each lcore may listen on the port, if all say so. They receive the requests in turn.
  bool shared = false;
};

class Listener : public api::OwnedCmId {
 public:
  /// With port 0, `port()` gives a free one once the listener is established.
  Listener(Device& device, std::uint16_t port, const ListenOptions& options = {});

  std::uint16_t port() const { return cm_id().port; }
  std::optional<ConnectionRequest> poll();
  /// Blocks for the next request. Throws std::runtime_error if the listener failed, or if none comes in time.
  ConnectionRequest next(Duration timeout = Duration::max());
};

}  // namespace uroce

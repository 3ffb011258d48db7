#pragma once

#include <map>
#include <memory>

#include <uroce/control/connection_manager.hpp>

namespace uroce::control {

/// Everything slow about a port: routes, neighbours and connections. Requests and frames go in, notices and frames come
/// out of its outbox; it does no I/O and reads no clock.
class ControlPlane : Pinned {
 public:
  explicit ControlPlane(Entropy entropy) : connections_(interfaces_, std::move(entropy), outbox_) {}

  /// In the order of the engine's links. With no `router`, the plane is the link's IP host.
  void add_interface(const Interface& interface, std::unique_ptr<Router> router = {});

  void on_request(const Request& request, Time now);
  /// For a frame that the engine has checked and diverted.
  void on_frame(std::uint16_t link, Bytes frame, Time now);
  /// Call it after the two above, and by the time that it returns.
  Time poll(Time now);

  Outbox& outbox() { return outbox_; }
  const ConnectionManager& connections() const { return connections_; }

 private:
  /// When to try again, or `never` once `notice` holds the answer.
  Time resolve(const IpAddress& destination, Notice& notice, Time now);

  std::vector<Interface> interfaces_;
  std::vector<std::unique_ptr<Router>> routers_;
  Outbox outbox_;
  ConnectionManager connections_;
  std::map<IpAddress, std::vector<Handle>> lookups_;
};

}  // namespace uroce::control

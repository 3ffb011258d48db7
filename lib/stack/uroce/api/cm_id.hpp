#pragma once

#include <list>
#include <string>

#include <uroce/api/connect_options.hpp>
#include <uroce/control/messages.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::api {

/// The state behind a path lookup, a listener or a connection, like librdmacm's `rdma_cm_id`.
struct CmId {
  enum class Kind : std::uint8_t { lookup, listener, connection };

  Kind kind = Kind::connection;
  control::Handle handle{};
  ConnectionState state = ConnectionState::connecting;
  /// Whether the control plane has it as a listener or connection, and must be told when it closes.
  bool registered = false;
  bool incoming = false;
  std::uint16_t port = 0;
  Path path{};
  ConnectOptions options{};
  control::Offer own{};
  control::Offer peer{};
  std::optional<AddressHandle> peer_address{};
  /// Why it closed, unless one end simply closed it.
  std::string error{};
  std::uint16_t reject_reason = 0;
  std::list<control::Notice> requests{};
};

}  // namespace uroce::api

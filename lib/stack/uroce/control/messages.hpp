#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include <uroce/transport/qp_attributes.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/path.hpp>

// What passes between a device and the control plane. It is plain data, so that a ring can carry it.
namespace uroce::control {

/// Names a lookup, a listener or a connection. The device chooses it, except for connections that peers ask for.
enum class Handle : std::uint64_t {};
inline constexpr std::uint64_t first_incoming_handle = std::uint64_t{1} << 63;

/// What one end tells the other about its QP.
struct Offer {
  QpType type = QpType::rc;
  std::uint32_t qp = 0;
  /// The first PSN that this end expects.
  Psn psn{};
  std::uint32_t qkey = 0;
  std::uint32_t path_mtu = 0;
  /// How many READs and atomics this end serves at once, and how many it makes.
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t timeout = 0;
  std::uint8_t retry_count = 0;
  /// How often the other end retries after this end's RNR NAKs.
  std::uint8_t rnr_retry = 0;
  bool srq = false;
  PrivateData private_data{};
};

struct Request {
  enum class Kind : std::uint8_t {
    /// Finds the way to `path.destination`.
    resolve,
    listen,
    /// Sends a REQ, or for a UD offer a SIDR_REQ.
    connect,
    accept,
    reject,
    /// After `accepted`: the QP is ready, so the RTU may go.
    confirm,
    /// Data has arrived, which stands in for an RTU.
    data_arrived,
    /// Ends whatever the handle names. A connection answers with `closed`.
    close,
    /// Takes a port as `listen` does, but takes no requests yet.
    bind,
    /// After `bound`. If another has the port too, the answer is `bound` again, with a failure.
    listen_on_bound,
    /// The application has seen the request, which frees its place in the backlog.
    request_seen,
  };

  Kind kind = Kind::resolve;
  Handle handle{};
  /// A listener's address is the source. Zero stands for all.
  Path path{};
  PortSpace space = PortSpace::tcp;
  /// A listener with 0 gets a free one.
  std::uint16_t port = 0;
  std::uint32_t backlog = 0;
  /// Other devices of the port may listen there too.
  bool shared = false;
  Offer offer{};
  /// A connection with 0 gets a random one.
  std::uint16_t source_port = 0;
  /// A listener takes requests from its own port too.
  bool local = false;
  /// As IPV6_V6ONLY, for either family.
  bool only_own_family = false;
  /// As SO_REUSEADDR: those that ask for it may share a port until one listens.
  bool reuses_address = false;
};

enum class Failure : std::uint8_t {
  none,
  no_route,
  no_kernel_route,
  /// A udp link's list of subnets leaves the peer out.
  not_allowed,
  own_address,
  no_neighbour,
  port_in_use,
  rejected,
  no_answer,
  /// The application here neither accepted nor rejected in time.
  left_waiting,
  too_many
};

struct Notice {
  enum class Kind : std::uint8_t {
    resolved,
    listening,
    /// A peer asks `listener` for a connection.
    requested,
    /// The peer's offer, in answer to `connect`.
    accepted,
    established,
    /// The handle's last notice. `failure` says why, unless one end simply closed.
    closed,
    bound,
  };

  Kind kind = Kind::closed;
  Handle handle{};
  Handle listener{};
  /// With `port_in_use`, the source is the address on which the port is taken.
  Path path{};
  /// The listener's port, or the requesting peer's.
  std::uint16_t port = 0;
  Failure failure = Failure::none;
  /// With `no_neighbour`: the gateway, if that is who was asked.
  std::optional<IpAddress> gateway{};
  std::uint16_t reject_reason = 0;
  Offer offer{};
};

static_assert(std::is_trivially_copyable_v<Request> && std::is_trivially_copyable_v<Notice>);

}  // namespace uroce::control

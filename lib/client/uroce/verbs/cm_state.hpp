#pragma once

#include <rdma/rdma_cma.h>

#include "call.hpp"

// librdmacm's objects. The daemon runs the protocol, and these follow its notices.
namespace uroce::verbs {

struct CmId;

struct CmEvent : rdma_cm_event {
  PrivateData data{};
  /// A request that `rdma_get_request` has given to its new ID.
  bool is_handed_over = false;
};

struct CmChannel : rdma_event_channel {
  DeviceSet& devices;
  EventQueue<std::unique_ptr<CmEvent>> events{};
};

struct GroupMembership {
  IpAddress group{};
  bool receives = true;
};

/// An ID's hold on its port in one device's connection manager.
struct PortBinding {
  Session* session = nullptr;
  control::Handle handle{};
};

struct CmId : rdma_cm_id {
  enum class State : std::uint8_t {
    idle,
    bound,
    listening,
    resolving,
    resolved,
    routed,
    /// Its request has left.
    connecting,
    /// The reply has come, and is not yet confirmed.
    answered,
    /// A peer's request waits for the program.
    requested,
    accepted,
    established,
    disconnecting,
    closed,
  };

  explicit CmId(DeviceSet& of) : rdma_cm_id{}, devices(of) {}

  bool is_datagram() const { return qp_type == IBV_QPT_UD; }

  DeviceSet& devices;
  /// The device of its address, lookup or connection. Null until it has one of those.
  Session* session = nullptr;
  State state = State::idle;
  /// It has a channel of its own, on which its calls wait.
  bool is_synchronous = false;
  /// Of the lookup or connection that the daemon has for it.
  std::optional<control::Handle> handle{};
  /// On the device of its address, or for a wildcard on each.
  std::vector<PortBinding> bindings{};
  std::uint16_t bound_port = 0;
  Path path{};
  ibv_sa_path_rec path_record{};
  control::Offer own_offer{};
  /// Set once the peer's request or reply has arrived.
  std::optional<control::Offer> peer_offer{};
  std::uint8_t type_of_service = 0;
  std::optional<std::uint8_t> ack_timeout{};
  bool reuses_address = false;
  /// Unless the program has said, it depends on the family.
  std::optional<bool> only_own_family{};
  /// Expires with the ID, for a timer that may outlive it.
  std::shared_ptr<void> lifetime{};
  std::size_t unacknowledged = 0;
  std::size_t unread_requests = 0;
  std::vector<GroupMembership> groups{};
  /// For the QPs of a listener that `rdma_create_ep` made.
  std::optional<ibv_qp_init_attr> qp_template{};
  /// What `rdma_resolve_addrinfo` found, until `rdma_query_addrinfo` takes it.
  std::unique_ptr<rdma_addrinfo, void (*)(rdma_addrinfo*)> address_info{nullptr, rdma_freeaddrinfo};
};

/// What the IDs on one device share.
struct CmDevice {
  ibv_context* context = nullptr;
  ibv_pd* default_pd = nullptr;
  /// From its first use.
  ibv_xrcd* default_xrcd = nullptr;
};

struct CmState {
  /// For IDs that outlive their channel.
  rdma_event_channel* unread = nullptr;
  /// By port, each from its first use.
  std::array<CmDevice, attach::max_ports> devices{};
  std::map<const CmId*, std::unique_ptr<CmId>> ids{};
  /// Programs such as rping destroy a channel while another thread is about to wait on it.
  std::deque<std::unique_ptr<CmChannel>> closed_channels{};
};

inline CmId& own(rdma_cm_id* id) { return *static_cast<CmId*>(id); }
inline CmChannel& own(rdma_event_channel* channel) { return *static_cast<CmChannel*>(channel); }

// These need all locks.
CmState& cm_of(DeviceSet& devices);
CmDevice& cm_of(Session& session);
CmId& add_id(DeviceSet& devices, rdma_event_channel* channel, void* context, rdma_port_space space);
void remove_id(CmId& id);
CmEvent& raise_event(CmId& id, rdma_cm_event_type type, int status = 0);
void put_on_device(CmId& id);
void set_addresses(CmId& id, std::uint16_t source_port, std::uint16_t destination_port);
void set_route(CmId& id);
void bind_id(CmId& id, const sockaddr& address);
void unbind_port(CmId& id);
void take_request(CmId& listener, Session& session, const control::Notice& request);
void close_exchange(CmId& id);
ibv_ah_attr datagram_vector(const CmId& id, Path path);

// These take them.
/// Moves the ID's QP, if it has one, through the states. Returns 0 or -1.
int move_qp(rdma_cm_id* id, std::initializer_list<ibv_qp_state> states);
/// What is left to do when the program takes an event.
void finish_connecting(CmEvent& event);
void finish_joining(CmEvent& event);
/// A synchronous ID waits for its next event, and fails as that does.
int await_event(rdma_cm_id* id);

/// Runs `work(id)` under the lock. Returns 0 or -1.
int on_id(rdma_cm_id* id, auto&& work, const char* call = __builtin_FUNCTION()) {
  const auto with_daemon = [&](const DeviceSet& devices) {
    require(devices.has_daemon(), "the daemon has ended; make a new channel and ID", ENODEV);
    work(own(id));
  };
  return minus_one_for(attempt(own(id).devices, with_daemon, call));
}

/// Throws unless it is IPv4 or IPv6.
IpAddress ip_in(const sockaddr& address);
/// It must be one of those.
sockaddr_storage copy_of(const sockaddr& address);
/// With AF_INET6, an IPv4 address is given as a mapped one.
sockaddr_storage socket_address(const IpAddress& address, std::uint16_t port, sa_family_t family);
/// Of an IPv4 or IPv6 address, in network order.
inline in_port_t& port_in(sockaddr_storage& address) { return reinterpret_cast<sockaddr_in&>(address).sin_port; }

}  // namespace uroce::verbs

#pragma once

#include <bit>
#include <deque>
#include <map>
#include <set>

#include <uroce/base/entropy.hpp>
#include <uroce/control/cm_transport.hpp>
#include <uroce/control/outbox.hpp>
#include <uroce/control/port_table.hpp>
#include <uroce/control/router.hpp>

namespace uroce::control {

/// The standard connection manager on QP 1, with RDMA-CM's addressing. It does no I/O and reads no clock.
/// connection_manager.cpp has what both ends do; cm_active.cpp has connecting, and cm_passive.cpp listening.
class ConnectionManager : Pinned {
 public:
  static constexpr std::size_t max_connections = 1 << 17;
  static constexpr std::size_t max_in_time_wait = 1 << 13;
  static constexpr std::uint32_t max_backlog = 1 << 12;
  /// Each message is sent every 268 ms, 16 times in all.
  static constexpr std::uint8_t timeout_code = 16;
  static constexpr std::uint8_t retries = 15;
  /// What our MRAs ask for: 17 s.
  static constexpr std::uint8_t service_timeout_code = 22;
  /// How long a closed connection's IDs and QP number are remembered.
  static constexpr Duration time_wait = std::chrono::seconds(1);
  /// How long an application, here or behind an MRA, may take to answer.
  static constexpr Duration application_timeout = std::chrono::seconds(60);
  /// How long a caller on this host waits for somebody to take the port that it calls.
  static constexpr Duration listener_patience = std::chrono::milliseconds(500);

  ConnectionManager(const std::vector<Interface>& interfaces, Entropy entropy, Outbox& outbox)
      : interfaces_(interfaces), entropy_(std::move(entropy)), outbox_(outbox) {}

  void on_request(const Request& request, Time now);
  /// `from` is the way back to the sender.
  void on_message(const wire::CmMessage& message, const Path& from, Time now);
  /// Returns when it is next due.
  Time poll(Time now);

  /// Those in time-wait included.
  std::size_t connection_count() const { return connections_.size(); }

 private:
  enum class State : std::uint8_t { req_sent, rep_received, req_received, rep_sent, established, dreq_sent, time_wait };

  struct Connection {
    State state = State::req_sent;
    Handle handle{};
    Handle listener{};
    std::uint32_t id = 0;
    std::uint32_t peer_id = 0;
    std::uint32_t qp = 0;
    std::uint32_t peer_qp = 0;
    /// A SIDR exchange, which ends with its answer.
    bool is_lookup = false;
    /// It takes a place in its listener's backlog.
    bool is_in_backlog = false;
    std::uint8_t retries_left = 0;
    Path path{};
    Time created{};
    Time deadline = never;
    /// What a retry or a duplicate sends again. Before the first answer to a REQ, it holds that answer's addressing.
    wire::CmMessage last{};
  };

  /// A peer's address with one of its communication IDs or QP numbers.
  using PeerKey = std::pair<IpAddress, std::uint32_t>;
  using PeerIndex = std::map<PeerKey, Connection*>;

  void connect(const Request& request, Time now);
  void on_rep(const wire::CmMessage& rep, const Path& from, Time now);
  void on_sidr_rep(const wire::CmMessage& rep, const Path& from, Time now);
  static void on_mra(Connection& connection, const wire::CmMessage& mra, Time now);
  bool retry_with_smaller_mtu(Connection& connection, const wire::CmMessage& rej, Time now);
  void confirm(Connection& connection);

  void bind(const Request& request);
  void listen_on_bound(const Request& request);
  void on_req(const wire::CmMessage& req, const Path& from, Time now);
  bool asks_again_soon(std::uint32_t caller_id, Time now, Duration patience = listener_patience);
  void on_repeated_req(Connection& connection, const wire::CmMessage& req);
  std::uint16_t reason_to_refuse(const wire::CmMessage& req, const Path& from, Time now);
  void refuse(const wire::CmMessage& req, const Path& from, std::uint16_t reason);
  void accept(Connection& connection, const Offer& offer, Time now);
  void establish(Connection& connection);

  void on_rej(const wire::CmMessage& rej, const Path& from, Time now);
  void on_dreq(const wire::CmMessage& dreq, const Path& from, Time now);
  void on_timeout(Connection& connection, Time now);
  void close(Connection& connection, Time now);
  void reject(Connection& connection, std::uint16_t reason, const PrivateData& private_data = {});
  /// True if a connection still has this QP of the peer. It is then closed, since the peer has forgotten it.
  bool closed_as_stale(const PeerKey& peer_qp, Time now);

  Connection& add(Handle handle, const Path& path, Time now);
  Connection* find(std::uint32_t id, const Path& from);
  void leave_backlog(Connection& connection);
  void move_to(Connection& connection, State state);
  /// Gives the device the connection's last notice, and starts its time-wait.
  void finish(Connection& connection, Time now, Notice notice = {});
  void forget_oldest();
  static void unlist(PeerIndex& index, std::uint32_t number, const Connection& connection);
  void set_deadline(Connection& connection, Time deadline);

  static wire::CmMessage next_message(const Connection& connection, wire::CmKind kind);
  static Offer offer_in(const wire::CmMessage& message);
  void put_offer(wire::CmMessage& message, const Offer& offer, const Path& path) const;
  void send(const wire::CmMessage& message, Path path);
  void deliver_looped(Time now);
  void send_until_answered(Connection& connection, State state, const wire::CmMessage& message, Time now);
  std::uint64_t fresh_transaction() const { return (std::uint64_t{entropy_()} << 32) | entropy_(); }

  const std::vector<Interface>& interfaces_;
  Entropy entropy_;
  Outbox& outbox_;
  std::map<std::uint32_t, Connection> connections_;
  std::map<Handle, Connection*> by_handle_;
  PeerIndex by_peer_id_;
  PeerIndex by_peer_qp_;
  std::set<std::pair<Time, std::uint32_t>> deadlines_;
  /// In the order in which they are forgotten.
  std::deque<std::pair<Time, Connection*>> in_time_wait_;
  PortTable ports_;
  /// Messages from this port to itself, each with the way back.
  std::deque<std::pair<wire::CmMessage, Path>> looped_;
  std::uint64_t next_incoming_handle_ = first_incoming_handle;
  Psn next_psn_{};
};

/// MTU codes 1 to 5 stand for 256 to 4096 bytes.
constexpr std::uint32_t path_mtu_of(std::uint8_t code) { return 128U << code; }
constexpr std::uint8_t mtu_code_of(std::uint32_t path_mtu) { return std::bit_width(path_mtu >> 8); }

/// RDMA-CM's range for ports that nobody chose.
inline std::uint16_t ephemeral_port(std::uint32_t random) { return 32768 + random % 28232; }

}  // namespace uroce::control

#pragma once

#include <uroce/broker/address_keeper.hpp>
#include <uroce/broker/cm_proxy.hpp>
#include <uroce/broker/daemon_peers.hpp>
#include <uroce/broker/forwarder.hpp>
#include <uroce/broker/program_sockets.hpp>
#include <uroce/shm/poller.hpp>

namespace uroce::broker {

struct BrokerSetup {
  /// With no wire, a program in another network namespace brings its own addresses.
  control::Interface port{};
  /// Its place among the daemon's ports, and the rest of those in their order.
  attach::PortIndex index = 0;
  std::vector<control::Interface> other_ports{};
  Link* wire = nullptr;
  /// The wire is down whenever it has no peer.
  bool is_memory_link = false;
  std::uint8_t qp_stride = 1;
  /// Its members may attach, besides the daemon's own user and root.
  std::optional<gid_t> group{};
  CongestionProfile congestion{};
  DaemonPeers* daemon_peers = nullptr;
  ProgramSockets* program_sockets = nullptr;
};

/// The daemon's side of attached programs: it accepts them, allocates their QP numbers, and passes rings between them.
/// It trusts none of them, owns no thread, and blocks only in `sleep`.
class Broker final : control::Channel::Receiver, Pinned {
 public:
  static constexpr std::size_t max_clients = 4096;
  /// The limit on clients that have sent no `Hello`. Beyond it, the oldest is disconnected.
  static constexpr std::size_t max_pending_clients = 512;
  static constexpr Duration hello_timeout = std::chrono::seconds(10);

  Broker(FileDescriptor listener, BrokerSetup setup, control::Channel& channel);

  /// Returns when it next needs polling, unless a program connects or sends first.
  Time poll(Time now);
  /// As for a link.
  void prepare_to_sleep(SleepPlan& plan);
  /// Sleeps until a program connects or sends, or for `timeout`.
  void sleep(Duration timeout);
  /// Accepts the clients that are waiting to connect.
  void accept_clients();
  void disconnect_all();
  /// One of the programs prints it.
  void tell_user(std::string_view sentence);

  Forwarder& forwarder() { return forwarder_; }

  bool has_clients() const { return !clients_.empty(); }
  /// The clients that have opened a device.
  std::size_t program_count() const { return attached_.size(); }
  const BrokerCounters& counters() const { return counters_; }

 private:
  void on_notice(const control::Notice& notice) override { cm_proxy_.on_notice(notice); }
  bool on_frame(std::uint16_t /*link*/, Bytes frame) override { return forwarder_.send_own(frame, now_); }

  void poll_sockets();
  void disconnect_pending_clients(std::size_t kept);
  void refresh_addresses();
  void refresh_link();
  attach::Welcome welcome_for(const Program& program) const;
  static void take_addresses(Program& program, const attach::AddressList& seen);
  void describe_port(Program& program);
  void revoke_claims();
  /// Returns when it is next due.
  Time check_delayed_acks();
  bool is_daemons(const attach::RemoteQp& peer) const;
  void read_messages(Program& program);
  bool handle_message(Program& program, const attach::Message& message, shm::RingFiles& ring);
  std::optional<attach::Denial> handle_hello(Program& program, const attach::Message& message,
                                             shm::MessageSocket::Message& raw);
  shm::RingFiles add_uplink(Program& program, attach::ShardIndex shard, shm::RingFiles& ring);
  bool open_further_uplink(Program& program, attach::ShardIndex shard, shm::RingFiles& ring);
  bool pass_ring(Program& program, const attach::DirectRing& to, shm::RingFiles& ring);
  void remove(Program& program);

  FileDescriptor listener_;
  BrokerSetup setup_;
  control::Channel& channel_;
  shm::Poller poller_;
  AddressKeeper addresses_{setup_.port, setup_.index == 0, setup_.other_ports};
  bool wire_has_been_up_ = false;
  attach::LinkState link_{.is_up = setup_.wire == nullptr};
  std::uint64_t network_ = attach::network_namespace();
  /// By serial.
  std::map<std::uint16_t, Program> clients_;
  /// The clients that have sent no `Hello`, oldest first.
  std::deque<Program*> pending_;
  std::vector<Program*> attached_;
  /// Where the next round of forwarding starts.
  std::size_t next_turn_ = 0;
  ProgramsByBlock by_block_{};
  BrokerCounters counters_;
  /// Those of the programs that have ended.
  Counters past_counters_;
  CmProxy cm_proxy_{setup_.port, channel_, by_block_};
  Forwarder forwarder_{setup_.port, setup_.wire, by_block_, counters_,
                       [this](Program& program) { read_messages(program); }};
  std::uint16_t last_serial_ = 0;
  attach::Block next_block_ = 0;
  Time now_{};
  Time next_socket_poll_{};
  Time next_ack_check_{};
  /// Accepting pauses until then, when the daemon has run out of descriptors.
  Time accept_again_at_ = never;
  bool has_backlog_ = false;
};

}  // namespace uroce::broker

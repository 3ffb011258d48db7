#pragma once

#include <uroce/broker/connection_desk.hpp>
#include <uroce/broker/daemon_peers.hpp>
#include <uroce/broker/forwarder.hpp>
#include <uroce/shm/poller.hpp>

namespace uroce::broker {

struct BrokerSetup {
  /// With no subnets there is no wire, and each program brings its own addresses.
  control::Interface port{};
  Link* wire = nullptr;
  std::uint8_t qp_stride = 1;
  /// Its members may attach, besides the daemon's own user and root.
  std::optional<gid_t> group{};
  CongestionProfile congestion{};
  DaemonPeers* daemon_peers = nullptr;
};

/// The daemon's side of attached programs: it admits them, deals out QP numbers, and introduces them to each other. It
/// trusts none of them, owns no thread, and never blocks but in `sleep`.
class Broker final : control::Channel::Receiver, Pinned {
 public:
  static constexpr std::size_t max_callers = 4096;
  /// Of callers that have not said hello. The one that has waited longest makes room for a new one.
  static constexpr std::size_t max_silent_callers = 512;
  static constexpr Duration time_to_greet = std::chrono::seconds(10);

  Broker(FileDescriptor listener, BrokerSetup setup, control::Channel& channel);

  /// Returns when it next needs polling, unless a program calls or sends first.
  Time poll(Time now);
  /// Until a program does, or for `timeout`.
  void sleep(Duration timeout);
  /// Takes the callers that wait.
  void admit();
  void dismiss_all();

  bool deliver(const wire::Packet& packet, Bytes frame, Time now) { return forwarder_.deliver(packet, frame, now); }
  Forwarder::Pauses& pauses() { return forwarder_.pauses; }

  bool has_callers() const { return !callers_.empty(); }
  /// Those with a device.
  std::size_t program_count() const { return attached_.size(); }
  const BrokerCounters& counters() const { return counters_; }

 private:
  void on_notice(const control::Notice& notice) override { desk_.on_notice(notice); }
  bool on_frame(std::uint16_t /*link*/, Bytes frame) override { return forwarder_.send_own(frame, now_); }

  void attend();
  void dismiss_silent_callers(std::size_t kept);
  void revoke_claims();
  bool is_daemons(const attach::RemoteQp& peer) const;
  void hear(Program& program);
  bool obey(Program& program, const attach::Message& message, shm::RingFiles& ring);
  std::optional<attach::Denial> welcome(Program& program, const attach::Message& message,
                                        shm::MessageSocket::Message& raw);
  bool introduce(Program& program, const attach::DirectRing& to, shm::RingFiles& ring);
  void remove(Program& program);

  FileDescriptor listener_;
  BrokerSetup setup_;
  control::Channel& channel_;
  shm::Poller poller_;
  /// By serial.
  std::map<std::uint16_t, Program> callers_;
  /// Those that have not said hello, oldest first.
  std::deque<Program*> silent_;
  std::vector<Program*> attached_;
  /// Where the next round of forwarding starts.
  std::size_t next_turn_ = 0;
  ProgramsByBlock by_block_{};
  BrokerCounters counters_;
  ConnectionDesk desk_{setup_.port, channel_, by_block_};
  Forwarder forwarder_{setup_.port, setup_.wire, by_block_, counters_, [this](Program& program) { hear(program); }};
  std::uint16_t last_serial_ = 0;
  attach::Block next_block_ = 0;
  Time now_{};
  Time next_attendance_{};
  /// While the daemon has no descriptor to spare.
  Time admit_again_at_ = never;
  bool has_backlog_ = false;
};

}  // namespace uroce::broker

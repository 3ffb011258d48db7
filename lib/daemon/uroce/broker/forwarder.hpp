#pragma once

#include <uroce/broker/deliverer.hpp>
#include <uroce/engine/engine.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::broker {

/// Moves frames between programs' rings and the wire, and decides which may go.
class Forwarder : Pinned {
 public:
  static constexpr std::size_t max_groups = 1 << 13;

  /// With no `wire`, only multicast passes. `catch_up` reads a program's socket, as a frame may overtake its `Claim`.
  Forwarder(const control::Interface& port, Link* wire, const ProgramsByBlock& programs, BrokerCounters& counters,
            std::function<void(Program&)> catch_up)
      : port_(port), wire_(wire), programs_(programs), counters_(counters), catch_up_(std::move(catch_up)) {}

  /// Sends a burst from each of the program's rings. False if it had no frames, or the wire has no room.
  bool forward(Program& program, Time now);
  /// Sends the ACKs that the program has been delaying since the last call, or all if it has ended.
  void forward_delayed_acks(Program& program, bool has_ended, Time now);
  /// Gives the programs their frames from the wire, and moves the others to the front. Returns how many those are.
  /// Frames for a QP of the `engine` are among them, even if a program has a QP with that number.
  std::size_t deliver(std::span<Frame> frames, const engine::Engine* engine, Time now);
  Time drain_backlogs(Time now) { return deliverer_.drain_backlogs(now); }
  /// Tells the programs that have QPs connected to the host.
  void on_unreachable(const IpAddress& host);
  /// False if the wire has no room.
  bool send_own(Bytes frame, Time now);

  // False past a limit.
  bool claim(Program& program, const attach::Claim& claim);
  bool join(Program& program, const attach::JoinGroup& request);
  void release(Program& program, std::span<const attach::RemoteQp> peers);
  /// Takes the peer away from the program that has claimed it, if one has.
  void revoke(const attach::RemoteQp& peer);
  void on_gone(Program& program);

  /// Takes the connection manager's frames that a program has read from the wire.
  std::function<void(Bytes frame)> on_cm_frame = [](Bytes) {};

  /// A bit for each priority. A frame of a paused one waits in its ring, and so do those behind it.
  struct Pauses {
    unsigned paused = 0;
    unsigned waiting = 0;
  } pauses;

 private:
  enum class Verdict : std::uint8_t { refuse, unclaimed, from_wire, to_wire, to_group };

  bool forward_from(Program& program, Program::Uplink& uplink, Time now);
  Verdict classify(const Program& program, Bytes frame);
  void take_back(Bytes frame, Time now);
  bool deliver_to_group(const MacAddress& group, Bytes frame, Time now);
  /// Gives `packet_` to the programs that it is for. False if it is for none.
  bool deliver_packet(Bytes frame, Time now);

  const control::Interface& port_;
  Link* wire_;
  const ProgramsByBlock& programs_;
  BrokerCounters& counters_;
  std::function<void(Program&)> catch_up_;
  std::map<attach::RemoteQp, Program*> claimed_;
  std::map<std::uint64_t, std::set<Program::Uplink*>> members_;
  Deliverer deliverer_{counters_};
  StagingBuffers unwired_;
  wire::Packet packet_;
};

}  // namespace uroce::broker

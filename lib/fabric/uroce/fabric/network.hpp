#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include <uroce/fabric/headers.hpp>
#include <uroce/fabric/output_scheduler.hpp>
#include <uroce/fabric/port.hpp>
#include <uroce/fabric/routes.hpp>
#include <uroce/fabric/shared_buffer.hpp>

namespace uroce::fabric {

/// A topology's switches and cables, up to and with each host's NIC. It does no I/O and reads no clock, so it runs in
/// virtual time and live alike. network.cpp has the hosts' side and the events; switching.cpp has what a switch does;
/// diagnosis.cpp notes why traffic was slow.
class Network : Pinned {
 public:
  using Observer = std::function<void(Bytes frame, Time now)>;
  /// Who obeys the pauses that are sent to a host. The host receives them either way.
  enum class PausesObeyedBy : std::uint8_t { host, nic };

  Network(Topology topology, std::uint64_t seed, PausesObeyedBy obeyed_by);

  const Topology& topology() const { return topology_; }
  AddressTable& addresses() { return addresses_; }
  PacketPool& pool() { return pool_; }
  /// Shows each frame as it starts on the cable, in either direction.
  void watch(std::size_t cable, Observer observer) { observers_.at(cable) = std::move(observer); }

  /// The times at which cables fail and return count from this call.
  void start_cable_changes();
  /// Runs until a host is due, and returns it. If none is by `limit`, the time is then `limit`.
  std::optional<NodeId> advance(Time limit);
  Time now() const { return round_down(now_); }
  Time deadline() const { return round_up(events_.first().due); }

  /// Makes the host due by then. A frame that arrives for it does so too.
  void wake(NodeId host, Time at);
  /// Makes the host due when its NIC next has nothing queued.
  void wake_when_drained(NodeId host) { nics_[host].wants_room = true; }
  std::uint64_t unsent_bytes(NodeId host) const { return ports_[port_of(host)].counters().queued_bytes; }
  /// The packet is from the pool.
  void send(NodeId host, Packet& packet);
  void send(NodeId host, Bytes frame);
  /// What has arrived. The host gives each packet back to the pool.
  PacketQueue& rx_queue(NodeId host) { return nics_[host].rx_queue; }
  /// Instead of giving it back, for a packet that the host could not take.
  void refuse(NodeId host, Packet& packet, DropCause cause) { drop(port_of(host), packet, cause); }

  /// The host's own end of its cable.
  PortId port_of(NodeId host) const { return far_end(routes_.port_to(host)); }
  PortStatistics statistics(PortId port) const { return ports_.at(port).statistics(now_); }
  /// The most that the port has queued since the last call.
  std::uint64_t take_recent_peak(PortId port) { return ports_.at(port).take_recent_peak(); }
  /// The data that one QP has been sent.
  struct Stream {
    NodeId source = 0;
    NodeId destination = 0;
    std::uint32_t qp = 0;
    std::uint32_t flow_hash = 0;
    std::uint64_t bytes = 0;
    bool has_one_hash = true;
  };
  /// From now on, notes the streams, and what fills the buffer behind each pause.
  void start_diagnosis() { diagnoses_ = true; }
  const std::unordered_map<std::uint64_t, Stream>& streams() const { return streams_; }
  /// Calls `visit(port, ways)` for each port that the stream now leaves by, with all that its switch chooses from.
  /// Where its packets take several paths, those are only the first and the last, and it returns false.
  bool trace(const Stream& stream, const std::function<void(PortId, std::span<const PortId>)>& visit);
  /// By the port that is paused: the port of the next switch in whose queue its packets waited longest meanwhile.
  std::vector<PortId> pause_causes() const;

  /// Drops and pauses are those of every port, and the rest that of the switches' ports.
  PortStatistics totals() const;

 private:
  struct Nic {
    PacketQueue rx_queue{};
    bool wants_room = false;
  };
  /// The receiving half of a port.
  struct Ingress {
    NodeId node = 0;
    double loss = 0;
    std::uint64_t headroom = 0;
    /// Of the port's link, over the fabric's longest round trip.
    std::uint64_t bandwidth_delay = 0;
    std::array<IngressShare, wire::priority_count> shares{};
  };
  struct CableChange {
    Picoseconds at;
    std::size_t cable;
    Cable::Change::Kind kind;
  };

  struct Flowlet {
    Picoseconds last_seen{};
    PortId port = no_port;
  };

  // The event queue's slots. At any one moment cables change first, then ports send, frames arrive, and hosts run.
  static constexpr std::uint32_t change_slot = 0;
  static std::uint32_t send_slot(PortId port) { return 1 + port; }
  std::uint32_t arrival_slot(PortId from) const { return send_slot(port_count_) + from; }
  std::uint32_t host_slot(NodeId host) const { return arrival_slot(port_count_) + host; }

  void add_port(PortId port, PausesObeyedBy obeyed_by);
  void change_cable();
  void set_loss(PortId at, double of_cable);
  void note_stream(NodeId source, const Packet& packet);
  /// For a packet that is leaving by `out`.
  void note_wait(PortId out, const Packet& packet) {
    if (packet.charged_to != no_port && ingresses_[packet.charged_to].shares[packet.priority].congested)
      waited_[{packet.charged_to, out}] += packet.size * std::chrono::duration<double>(now_ - packet.queued_at).count();
  }
  void report_load(PortId out, Packet& packet);
  void on_arrival(PortId from);
  void prefetch_next_event() const;
  void on_control_frame(PortId at, const Packet& packet);
  void deliver(NodeId host, Packet& packet);
  void serve(PortId id);
  void run_timers(PortId id);
  void start_sending(PortId id, Packet& packet);
  void reschedule(PortId id) { events_.set(send_slot(id), std::max(now_, ports_[id].deadline())); }
  bool happens(double probability);

  void on_switch_input(PortId at, Packet& packet);
  void flood(PortId at, Packet& packet);
  /// Queues it and returns where, or drops it and returns `no_port`.
  PortId forward(PortId at, Packet& packet, bool charge);
  PortId choose_port(NodeId at, const Packet& packet);
  PortId hashed_way(NodeId at, std::uint32_t flow_hash, std::span<const PortId> ways) const;
  PortId least_busy_way(std::span<const PortId> ways, std::uint32_t turn, unsigned priority) const;
  void trim_if_congested(PortId at, PortId out, Packet& packet);
  bool admit(PortId at, PortId out, std::uint64_t queued_bytes, Packet& packet);
  bool enqueue(PortId out, Packet& packet);
  void mark(PortId out, std::uint64_t queued_bytes, Packet& packet);
  /// Gives back the buffer or the credit that the packet holds.
  void release(Packet& packet);
  void drop(PortId at, Packet& packet, DropCause cause);
  void drop_queued(PortId at, unsigned priorities, DropCause cause);

  OutputScheduler& scheduler_for(const Packet& packet);
  void request_grant(PortId at, Packet& packet);
  void finish_grant(Packet& packet);
  void run_schedulers();

  Topology topology_;
  const SwitchSettings& settings_ = topology_.switches;
  PortId port_count_;
  Routes routes_;
  EventQueue events_;
  Picoseconds now_{};
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
  PacketPool pool_;
  AddressTable addresses_{topology_.host_count};
  std::vector<Port> ports_;
  std::vector<Ingress> ingresses_;
  std::vector<Nic> nics_;
  /// By node.
  std::vector<SharedBuffer> buffers_;
  std::vector<Observer> observers_;
  /// Latest first, so that the next one is at the back.
  std::vector<CableChange> changes_;
  /// Scheduled mode: by host and priority, made on first use.
  std::vector<std::unique_ptr<OutputScheduler>> schedulers_;
  std::vector<OutputScheduler*> schedulers_to_run_;
  Duration round_trip_;
  /// By node, and then by hash. A switch gets its table on first use.
  std::vector<std::vector<Flowlet>> flowlets_;
  bool diagnoses_ = false;
  /// By destination and QP.
  std::unordered_map<std::uint64_t, Stream> streams_;
  /// By the port that packets came in by while it paused its sender, and the one that they left by: bytes × seconds.
  std::map<std::pair<PortId, PortId>, double> waited_;
};

}  // namespace uroce::fabric

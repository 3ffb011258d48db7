#pragma once

#include <functional>
#include <map>
#include <vector>

#include <uroce/engine/flow_control.hpp>
#include <uroce/engine/qp_table.hpp>
#include <uroce/engine/scheduler.hpp>
#include <uroce/engine/settings.hpp>
#include <uroce/engine/steering.hpp>

namespace uroce::engine {

/// The poll loop: receives frames, finds their QPs, runs timers, and lets QPs send. It owns no thread, and every call
/// must come from the one that polls it. engine.cpp has set-up; receive.cpp and transmit.cpp have the data path;
/// cnp_and_pause.cpp has CNPs, telemetry and pauses.
class Engine : Pinned {
 public:
  /// Takes frames for the control plane: ARP, ICMP and QP 1. False when it has no room.
  using ControlSink = std::function<bool(std::uint16_t link, Bytes frame)>;

  /// Called with the peer when an RC or UC QP connects, and with a null `path` when a QP no longer has one.
  using PeerObserver = std::function<void(std::uint32_t qp, const Path* path, std::uint32_t peer_qp)>;

  Engine(const EngineSettings& settings, Entropy entropy, ControlSink control_sink = {},
         std::shared_ptr<memory::KeyTable> shared_keys = {});

  /// Returns the link's index, for `Path::link`. The link must outlive the engine.
  std::uint16_t add_link(Link& link, LinkAddresses addresses);
  void set_subnets(std::uint16_t link, std::vector<Subnet> subnets) {
    ports_.at(link)->addresses.subnets = std::move(subnets);
  }
  /// Puts a `Wrapper` around a link that is in use, unless one is there already. The engine owns it.
  template <std::derived_from<LinkWrapper> Wrapper>
  Wrapper& wrap_link(std::uint16_t index) {
    Link*& link = ports_.at(index)->link;
    if (dynamic_cast<Wrapper*>(link) == nullptr) link = wrappers_.emplace_back(std::make_unique<Wrapper>(*link)).get();
    return static_cast<Wrapper&>(*link);
  }
  /// From now on `steering` chooses the links, whatever a path says. It must outlive the QPs.
  void steer_by(Steering& steering) { steering_ = &steering; }
  void observe_peers(PeerObserver observer) { peer_observer_ = std::move(observer); }
  std::size_t link_count() const { return ports_.size(); }
  Link& link(std::uint16_t index) const { return *ports_.at(index)->link; }
  const LinkAddresses& addresses(std::uint16_t index) const { return ports_.at(index)->addresses; }
  /// The way to a peer whose MAC address is known, from an address on its subnet if there is one. Throws
  /// std::invalid_argument if the first link has no address of that family.
  Path path_to(const IpAddress& peer, const MacAddress& mac) const;

  /// Receives, then transmits. Returns when it next needs polling, unless a frame arrives or work is posted first.
  Time poll(Time now) {
    receive(now);
    return transmit(now);
  }
  /// The halves of `poll`. Work posted between them leaves in the same burst as the ACKs.
  void receive(Time now);
  Time transmit(Time now);

  // These throw std::invalid_argument, and then change nothing.
  ScheduledQp& create_qp(transport::QpSetup setup);
  void modify_qp(ScheduledQp& qp, const QpChange& asked);
  void attach(ScheduledQp& qp, const IpAddress& group);
  void detach(ScheduledQp& qp, const IpAddress& group);

  /// Lets the first link send from the region without a copy, if it can.
  void map_for_dma(memory::KeyEntry& region);

  void destroy_qp(ScheduledQp& qp);
  ScheduledQp* find_qp(std::uint32_t number) const {
    return number <= wire::multicast_qp ? qps_.find(number) : nullptr;
  }
  std::size_t qp_count() const { return qps_.size(); }
  /// In the order of their numbers. It is slow: for reports.
  void for_each_qp(auto&& visit) const { qps_.for_each(visit); }

  PostResult post(ScheduledQp& qp, const SendRequest& request) {
    const PostResult result = qp.type() == QpType::ud ? post_datagram(qp, request) : qp.post(request);
    wake(qp);
    return result;
  }
  /// Stops at the first request that cannot be posted.
  PostResult post_all(ScheduledQp& qp, std::span<const SendRequest> requests);
  void finish_flush(FlushTicket ticket, bool durable);
  /// Sends a frame of the control plane, ahead of all QPs. False while too many are waiting.
  bool send_control_frame(std::uint16_t link, Bytes frame);
  /// For code that sends on the first link without the engine: a bit for each priority that its peer has paused.
  /// `waiting` has the priorities for which the caller holds frames, for the pause watchdog.
  unsigned paused_priorities(unsigned waiting);
  CongestionProfile congestion_profile() const;
  /// Before any QP is connected.
  void adopt(const CongestionProfile& profile);
  /// For testing a network: acts as a stuck receiver, whose buffer fills and then pauses the peer or drops.
  void stall_receiving(Time until, std::uint16_t link = 0);
  /// For testing a network: keeps the peer's priority paused for this long from the last poll.
  void send_pause(unsigned priority, Duration duration, std::uint16_t link = 0);

  transport::Environment& environment() { return environment_; }
  const transport::Environment& environment() const { return environment_; }

 private:
  /// The most frames that a QP sends before the next one has its turn.
  static constexpr std::size_t turn_frames = 16;

  struct Cnp {
    Path path;
    std::uint32_t dest_qp = 0;
  };

  /// A QP that has lately had a packet in the receive backlog.
  struct BackloggedQp {
    std::uint32_t number = 0;
    Time until = Time::min();
  };

  struct Port {
    Port(Link& of, std::uint16_t at, LinkAddresses own, const EngineSettings& settings);

    bool has_work() const { return scheduler.has_work() || has_urgent(); }
    bool has_urgent() const {
      return has_cnp() || !control_frames.empty() || (flow_control && flow_control->has_pause_to_send());
    }
    bool has_cnp() const { return !cnps.empty() && (scheduler.paused() >> cnps.front().path.priority() & 1) == 0; }
    bool holds(const IpAddress& address) const;

    Link* link;
    std::uint16_t index;
    MacAddress mac;
    /// Whether it is in `active_ports_`.
    bool is_active = false;
    /// The link had no buffers at the last `transmit`.
    bool full = false;
    /// Memory has been mapped for the link to read.
    bool has_dma_mappings = false;
    LinkAddresses addresses;
    double line_rate;
    /// Null unless PFC is in use.
    std::unique_ptr<FlowControl> flow_control;
    unsigned waiting_outside = 0;
    Scheduler scheduler;
    Ring<Cnp> cnps{2 * Link::max_burst};
    Ring<std::vector<std::uint8_t>> control_frames{2 * Link::max_burst};
    std::array<BackloggedQp, Link::max_burst> backlogged{};
    Time next_backlog_cnps = Time::min();
  };

  void wake(ScheduledQp& qp) {
    if (!qp.ready.linked()) activate(qp.link()).scheduler.make_ready(qp);
  }
  Port& activate(std::uint16_t link) {
    Port& port = *ports_[link];
    if (!port.is_active) {
      port.is_active = true;
      active_ports_[active_count_++] = &port;
    }
    return port;
  }
  PostResult post_datagram(ScheduledQp& qp, const SendRequest& request);
  void acknowledge_before_closing(ScheduledQp& qp);

  bool qps_outgrow_cache() const { return qps_.size() > 256; }
  /// Assumes that the frame has the same encapsulation as the last one. A wrong guess only wastes a prefetch.
  [[gnu::noinline]] void prefetch_qp_of(Bytes frame) const;
  [[gnu::noinline]] void expire_timers(Time now);
  [[gnu::noinline]] void on_frames(Port& port, std::span<const Frame> frames, Time now);
  /// The frame's QP, if the frame is one that it expects. `packet_` then holds what that QP needs of it.
  [[gnu::noinline, gnu::flatten]] ScheduledQp* find_expected(const Port& port, Bytes frame);
  /// Gives the QP the frames that are like the first, which it has taken. Returns the first that is left.
  [[gnu::noinline]] const Frame* on_run(ScheduledQp& qp, std::span<const Frame> frames, Time now);
  /// For a frame of any kind.
  [[gnu::noinline]] void on_frame(Port& port, Bytes frame, Time now);
  Fault check(const Port& port, const wire::Packet& packet);
  Fault explain_foreign(const wire::Ethernet& ethernet, Fault fault) const;
  void divert(const Port& port, Bytes frame);
  void deliver_to_group(Port& port, Time now);
  bool came_by_right_link(const Port& port, const ScheduledQp& qp) const;
  void deliver(Port& port, ScheduledQp& qp, Time now);

  [[gnu::noinline]] void notify_congestion(Port& port, ScheduledQp& qp, Time now);
  void notify_backlog(Port& port, ScheduledQp& qp, Time now);
  /// Unless the QP's last CNP is too recent. The next may follow after `interval`.
  void queue_cnp(Port& port, ScheduledQp& qp, Duration interval, Time now);
  void send_owed_cnp(ScheduledQp& qp, Time now);
  Path in_cnp_class(Path path) const;
  void reflect_telemetry(const Port& port, const ScheduledQp& qp);
  /// For a CNP, a probe or telemetry.
  [[gnu::noinline]] void on_signal(Port& port, ScheduledQp& qp, Time now);
  [[gnu::noinline]] void on_trimmed(const Port& port);
  [[gnu::noinline]] void on_cnp(ScheduledQp& qp, Time now);
  /// Lets the QP transmit, and reports the bytes to congestion control and ETS.
  [[gnu::noinline]] void take_metered_turn(Port& port, ScheduledQp& qp, FrameBurst& burst, Time now);
  [[gnu::noinline]] bool takes_pause(Port& port, Time now);
  /// Returns when it is next due.
  [[gnu::noinline]] static Time advance_flow_control(Port& port, Time now);
  FlowControl& flow_control_of(Port& port);

  /// False when the link is full.
  [[gnu::noinline, gnu::flatten]] bool transmit_on(Port& port, Time now);
  void take_turn(Port& port, ScheduledQp& qp, FrameBurst& burst, Time now);
  [[gnu::noinline]] void send_urgent(Port& port, FrameBurst& burst);
  FrameBurst reserve(Port& port, Time now);
  void send(Port& port, const FrameBurst& burst, Time now);
  void reschedule(ScheduledQp& qp, Time now);

  EngineSettings settings_;
  transport::Environment environment_;
  ControlSink control_sink_;
  Steering* steering_ = nullptr;
  std::vector<std::unique_ptr<Link>> wrappers_;
  std::vector<std::unique_ptr<Port>> ports_;
  /// The first `active_count_` are polled. With steering, a port that has nothing to do leaves them.
  std::vector<Port*> active_ports_;
  std::size_t active_count_ = 0;
  TimerWheel<ScheduledQp> timers_;
  std::map<IpAddress, std::vector<ScheduledQp*>> groups_;
  /// The frame being received.
  wire::Packet packet_;
  wire::PendingIcrcs pending_icrcs_;
  Time last_poll_{};
  bool more_may_have_arrived_ = false;
  QpTable qps_;
  PeerObserver peer_observer_;
};

}  // namespace uroce::engine

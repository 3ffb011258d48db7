#pragma once

#include <uroce/api/connection.hpp>
#include <uroce/fabric/simulator.hpp>
#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/recorder.hpp>
#include <uroce/lessons/tcp_model.hpp>

namespace uroce::lessons {

/// A lesson's hosts in the simulator, with their regions and QPs. actions.cpp carries out the lesson's actions on them,
/// and simulated_hosts.cpp records what follows.
class SimulatedHosts : Pinned {
 public:
  SimulatedHosts(const Lesson& lesson, Recorder& recorder);

  fabric::Simulator& simulator() { return simulator_; }
  void start(const Action& action);
  /// Records completions that an engine made while sending, which happens after its host's `step` has run.
  void record_late_completions();
  /// True while a request has not completed, a connection is being made or closed, or a wait lasts.
  bool is_busy() const;
  /// Adds a sample for each connection, and one of the deepest queue.
  void sample(std::vector<Facts>& samples);
  Time waits_until() const { return waits_until_; }
  /// Records what the region holds, and how that has changed since the last call.
  void record_region(std::size_t region, Facts& totals);

 private:
  struct HostResources {
    explicit HostResources(Device& device) : domain(device), other_domain(device), cq(device, 1 << 16) {}

    ProtectionDomain domain;
    ProtectionDomain other_domain;
    CompletionQueue cq;
    std::vector<const FaultOutcome*> coming_losses;
  };
  struct Region {
    Buffer memory{};
    std::vector<std::uint8_t> last_seen{};
    RemoteAddress remote{};
    std::optional<MemoryRegion> registration{};
  };
  struct End {
    const ConnectionPlan& plan;
    std::size_t side;
    QueuePair qp;
    std::optional<Listener> listener{};
    std::optional<Connection> connection{};
    QpState state = qp.state();
    bool is_failure_recorded = false;
    double rate = 0;
    std::uint32_t psns_used = 0;

    fabric::NodeId host() const { return plan.hosts.at(side); }
    ConnectOptions options() const;
  };
  struct Request {
    const Action* action;
    MutableBytes bytes;
    Time posted_at;
  };

  void add_region(const RegionPlan& plan);
  void add_end(const ConnectionPlan& plan, std::size_t side);
  End& end_of(const Action& action) { return ends_[2 * action.connection + action.end]; }

  void connect(End& end);
  void post(const Action& action);
  PostResult post_one(const Action& action, const Sge& local);
  void aim(const Action& action, std::uint32_t packets);
  std::string describe_request(const Action& action) const;

  void poll_host(fabric::NodeId host, Time now);
  void record_connection(End& end);
  void record_rate(End& end);
  void record_completion(const Completion& completion);
  void record_event(const End& end, std::string_view kind, const std::string& text, Facts facts = {});

  const Lesson& lesson_;
  Recorder& recorder_;
  fabric::Simulator simulator_;
  TcpModel tcp_{simulator_, recorder_};
  std::deque<HostResources> resources_;
  std::deque<Region> regions_;
  std::deque<MemoryRegion> buffers_;
  /// Two for each connection.
  std::deque<End> ends_;
  /// Indexed by work request ID.
  std::vector<Request> requests_;
  std::size_t unfinished_ = 0;
  Time waits_until_{};
};

/// "SEND", "FetchAdd", "receive".
std::string_view operation_name(Action::Kind kind);
/// Fills the bytes with copies of the text, or with the alphabet if the text is empty.
void fill(MutableBytes bytes, std::string_view text);

}  // namespace uroce::lessons

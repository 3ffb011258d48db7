#pragma once

#include <uroce/api/connection.hpp>
#include <uroce/fabric/simulator.hpp>
#include <uroce/lessons/lesson.hpp>
#include <uroce/lessons/recorder.hpp>

namespace uroce::lessons {

/// A lesson's hosts in the simulator, with the small program that each runs. actions.cpp has what the programs do, and
/// stage.cpp what they notice.
class Stage : Pinned {
 public:
  Stage(const Lesson& lesson, Recorder& recorder);

  fabric::Simulator& simulator() { return simulator_; }
  void start(const Action& action);
  /// For those that came while an engine was sending, which is after its host's turn.
  void notice_late_completions();
  /// While a request has not completed, a connection is being made or closed, or a wait lasts.
  bool is_busy() const;
  Time waits_until() const { return waits_until_; }
  /// Tells what the region holds, and how that differs from the last look.
  void look_at(std::size_t region, Facts& totals);

 private:
  struct Site {
    explicit Site(Device& device) : domain(device), other_domain(device), cq(device, 1 << 16) {}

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
    bool failure_told = false;
    double rate = 0;
    std::uint32_t psns_used = 0;

    fabric::NodeId host() const { return plan.hosts.at(side); }
    ConnectOptions options() const;
  };
  struct Request {
    const Action* action;
    MutableBytes bytes;
  };

  void add_region(const RegionPlan& plan);
  void add_end(const ConnectionPlan& plan, std::size_t side);
  End& end_of(const Action& action) { return ends_[2 * action.connection + action.end]; }

  void connect(End& end);
  void post(const Action& action);
  PostResult post_one(const Action& action, const Sge& local);
  void aim(const Action& action, std::uint32_t packets);
  std::string describe_request(const Action& action) const;

  void notice(fabric::NodeId host, Time now);
  void notice_connection(End& end);
  void notice_rate(End& end);
  void notice_completion(const Completion& completion);
  void tell(const End& end, std::string_view kind, const std::string& text, Facts facts = {});

  const Lesson& lesson_;
  Recorder& recorder_;
  fabric::Simulator simulator_;
  std::deque<Site> sites_;
  std::deque<Region> regions_;
  std::deque<MemoryRegion> buffers_;
  /// Two for each connection.
  std::deque<End> ends_;
  /// By their IDs.
  std::vector<Request> requests_;
  std::size_t unfinished_ = 0;
  Time waits_until_{};
};

/// "SEND", "FetchAdd", "receive".
std::string_view operation_name(Action::Kind kind);
/// Repeats the text, or with none the alphabet.
void fill(MutableBytes bytes, std::string_view text);

}  // namespace uroce::lessons

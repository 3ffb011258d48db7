#pragma once

#include <array>
#include <bit>

#include <uroce/congestion/ets.hpp>
#include <uroce/congestion/flight_budget.hpp>
#include <uroce/engine/qp_table.hpp>

namespace uroce::engine {

/// Says which QP sends next on one link: ETS chooses among the priorities that are not paused, and their QPs take
/// turns. QPs that had to wait for the link's flight budget go first once there is some.
class Scheduler {
 public:
  explicit Scheduler(std::uint64_t budget_bytes, const EtsSettings& ets = {})
      : budget_{budget_bytes}, is_weighted_(!ets.classes.empty()), arbiter_(ets) {}

  congestion::FlightBudget& budget() { return budget_; }

  void make_ready(ScheduledQp& qp) { ready_.add(qp, qp.ready); }
  void wait_for_budget(ScheduledQp& qp) { waiting_.add(qp, qp.waiting_for_budget); }

  /// May be true once more after the last QP with work was destroyed.
  bool has_work() const { return candidates() != 0; }

  // A bit for each priority.
  unsigned occupied() const { return ready_.occupied | waiting_.occupied; }
  void set_paused(unsigned priorities) { open_ = ~priorities; }
  unsigned paused() const { return ~open_; }

  /// If so, it must be told what each turn has sent.
  bool is_weighted() const { return is_weighted_; }
  void charge(const ScheduledQp& qp, std::uint64_t bytes) { arbiter_.charge(qp.attributes().path.priority(), bytes); }

  /// Takes the next QP off its list, or returns null.
  ScheduledQp* next() {
    while (const unsigned classes = candidates()) {
      const unsigned priority = arbiter_.pick(classes);
      const bool waited = !budget_.spent() && (waiting_.occupied >> priority & 1) != 0;
      if (ScheduledQp* qp = (waited ? waiting_ : ready_).take(priority)) return qp;
    }
    return nullptr;
  }

 private:
  struct Classes {
    unsigned occupied = 0;
    std::array<IntrusiveList<ScheduledQp>, 8> lists;

    void add(const ScheduledQp& qp, ListHook<ScheduledQp>& hook) {
      if (hook.linked()) return;
      const unsigned priority = qp.attributes().path.priority();
      lists[priority].push_back(hook);
      occupied |= 1U << priority;
    }

    ScheduledQp* take(unsigned priority) {
      ScheduledQp* qp = lists[priority].empty() ? nullptr : &lists[priority].pop_front();
      if (lists[priority].empty()) occupied &= ~(1U << priority);
      return qp;
    }
  };

  unsigned candidates() const { return (ready_.occupied | (budget_.spent() ? 0 : waiting_.occupied)) & open_; }

  congestion::FlightBudget budget_;
  unsigned open_ = ~0U;
  bool is_weighted_;
  congestion::EtsArbiter arbiter_;
  Classes ready_;
  Classes waiting_;
};

}  // namespace uroce::engine

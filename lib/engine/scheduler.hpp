#pragma once

#include <array>
#include <bit>

#include <uroce/congestion/flight_budget.hpp>
#include <uroce/engine/qp_table.hpp>

namespace uroce::engine {

/// Says which QP sends next on one link: by strict priority, then in turn. QPs that had to wait for the link's flight
/// budget go first once there is some.
class Scheduler {
 public:
  explicit Scheduler(std::uint64_t budget_bytes) : budget_{budget_bytes} {}

  congestion::FlightBudget& budget() { return budget_; }

  void make_ready(ScheduledQp& qp) { ready_.add(qp, qp.ready); }
  void wait_for_budget(ScheduledQp& qp) { waiting_.add(qp, qp.waiting_for_budget); }

  /// May be true once more after the last QP with work was destroyed.
  bool has_work() const { return candidates() != 0; }

  /// Takes the next QP off its list, or returns null.
  ScheduledQp* next() {
    while (const unsigned classes = candidates()) {
      const unsigned priority = std::bit_width(classes) - 1;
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

  unsigned candidates() const { return ready_.occupied | (budget_.spent() ? 0 : waiting_.occupied); }

  congestion::FlightBudget budget_;
  Classes ready_;
  Classes waiting_;
};

}  // namespace uroce::engine

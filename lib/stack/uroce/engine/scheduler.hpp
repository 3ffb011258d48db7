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
  explicit Scheduler(const congestion::FlightBudget& budget, const EtsSettings& ets = {}, std::uint8_t lossless = 0)
      : lossless_(lossless), is_weighted_(!ets.classes.empty()), arbiter_(ets) {
    budgets_.fill(budget);
  }

  /// A lossless priority has a budget of its own, so that what a pause holds up takes nothing from the others.
  congestion::FlightBudget& budget(unsigned priority = 0) { return budgets_[budget_index(priority)]; }

  void make_ready(ScheduledQp& qp) { ready_.add(qp, qp.ready); }
  void wait_for_budget(ScheduledQp& qp) { waiting_.add(qp, qp.waiting_for_budget); }

  /// May be true once more after the last QP with work was destroyed.
  bool has_work() const { return occupied() != 0 && candidates() != 0; }

  // A bit for each priority.
  unsigned occupied() const { return ready_.occupied | waiting_.occupied; }
  void set_paused(unsigned priorities) { open_ = ~priorities; }
  unsigned paused() const { return ~open_; }

  /// If so, it must be told what each turn has sent.
  bool is_weighted() const { return is_weighted_; }
  void charge(unsigned priority, std::uint64_t bytes) { arbiter_.charge(priority, bytes); }

  /// Takes the next QP off its list, or returns null.
  ScheduledQp* next() {
    while (const unsigned classes = candidates()) {
      const unsigned priority = arbiter_.pick(classes);
      const bool waited = (funded() >> priority & 1) != 0;
      Classes& classes_served = waited ? waiting_ : ready_;
      last_served_ = &classes_served.lists[priority];
      if (ScheduledQp* qp = classes_served.take(priority)) return qp;
    }
    return nullptr;
  }

  /// After `next`. A QP is fetched two turns before its own, and its requests one turn before.
  void prefetch_successors() const {
    const auto [first, second] = last_served_->look_ahead();
    if (first != nullptr) first->send_queue().prefetch_current();
    prefetch(second);
  }

 private:
  struct Classes {
    unsigned occupied = 0;
    std::array<IntrusiveList<ScheduledQp>, 8> lists;

    void add(const ScheduledQp& qp, ListHook<ScheduledQp>& hook) {
      if (hook.linked()) return;
      const unsigned priority = qp.priority();
      lists[priority].push_back(hook);
      occupied |= 1U << priority;
    }

    ScheduledQp* take(unsigned priority) {
      ScheduledQp* qp = lists[priority].empty() ? nullptr : &lists[priority].pop_front();
      if (lists[priority].empty()) occupied &= ~(1U << priority);
      return qp;
    }
  };

  std::size_t budget_index(unsigned priority) const { return (lossless_ >> priority & 1) != 0 ? 1 + priority : 0; }
  /// The priorities in which QPs wait for a budget that now has room.
  unsigned funded() const {
    unsigned priorities = waiting_.occupied;
    for (unsigned left = priorities; left != 0; left &= left - 1)
      if (budgets_[budget_index(std::countr_zero(left))].spent()) priorities &= ~(left & -left);
    return priorities;
  }
  unsigned candidates() const { return (ready_.occupied | funded()) & open_; }

  unsigned lossless_;
  unsigned open_ = ~0U;
  bool is_weighted_;
  congestion::EtsArbiter arbiter_;
  const IntrusiveList<ScheduledQp>* last_served_ = nullptr;
  Classes ready_;
  Classes waiting_;
  std::array<congestion::FlightBudget, 1 + 8> budgets_;
};

}  // namespace uroce::engine

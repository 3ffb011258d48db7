#pragma once

#include <array>
#include <memory>
#include <utility>

#include <uroce/base/intrusive_list.hpp>
#include <uroce/engine/timer_wheel.hpp>
#include <uroce/transport/qp.hpp>

namespace uroce::engine {

/// A QP with its places in the engine's lists.
struct alignas(64) ScheduledQp : transport::Qp {
  using Qp::Qp;

  ListHook<ScheduledQp> ready{this};
  /// Separate from `ready`, so that sending an ACK does not cost a QP its place in the queue for budget.
  ListHook<ScheduledQp> waiting_for_budget{this};
  Timer<ScheduledQp> timer{this};
  Time next_cnp = Time::min();
  /// A marked packet has come since the last CNP.
  bool owes_cnp = false;
};

/// Owns QPs, and finds one by any 24-bit number in two steps.
class QpTable {
 public:
  std::size_t size() const { return size_; }

  ScheduledQp* find(std::uint32_t number) const {
    const auto& page = pages_[number >> page_bits];
    return page ? page->qps[number % page_size].get() : nullptr;
  }

  void for_each(auto&& visit) const {
    for (const auto& page : pages_)
      for (std::size_t i = 0; page && i < page_size; ++i)
        if (page->qps[i]) visit(std::as_const(*page->qps[i]));
  }

  /// Its number must be free.
  ScheduledQp& add(std::unique_ptr<ScheduledQp> qp) {
    const std::uint32_t number = qp->number();
    auto& page = pages_[number >> page_bits];
    if (!page) page = std::make_unique<Page>();
    ++page->count;
    ++size_;
    return *(page->qps[number % page_size] = std::move(qp));
  }

  void remove(std::uint32_t number) {
    auto& page = pages_[number >> page_bits];
    page->qps[number % page_size].reset();
    if (--page->count == 0) page.reset();
    --size_;
  }

 private:
  static constexpr int page_bits = 12;
  static constexpr std::uint32_t page_size = 1 << page_bits;

  struct Page {
    std::array<std::unique_ptr<ScheduledQp>, page_size> qps;
    std::uint32_t count = 0;
  };

  std::array<std::unique_ptr<Page>, (1 << 24) / page_size> pages_;
  std::size_t size_ = 0;
};

}  // namespace uroce::engine

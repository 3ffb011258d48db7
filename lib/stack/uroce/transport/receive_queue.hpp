#pragma once

#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::transport {

class Environment;

/// A receive that a QP has taken off its queue for the message now arriving.
struct TakenReceive {
  bool held = false;
  std::uint32_t capacity = 0;
  std::uint64_t id = 0;
  std::vector<Sge> sges{};
};

/// Posted receives, of one QP or shared.
class ReceiveQueue : Pinned {
 public:
  /// `id` names a shared queue in its events.
  ReceiveQueue(Environment& environment, memory::DomainId domain, std::uint32_t depth, std::uint32_t max_sges,
               std::uint32_t id = 0);

  PostResult post(const ReceiveRequest& request);
  /// False when none is posted. It does not allocate if `into.sges` has room for `max_sges()`.
  bool take(TakenReceive& into);
  /// Null unless there is a receive, and it has one element.
  const Sge* next_if_one_element() const {
    return !entries_.empty() && entries_.front().sge_count == 1 ? front_sges().data() : nullptr;
  }
  /// How many bytes the next receive holds. There must be one.
  std::uint32_t next_capacity() const { return entries_.front().capacity; }
  /// Takes the next receive off, and returns its ID.
  std::uint64_t pop();
  void clear() { entries_.clear(); }

  /// Raises srq_limit_reached, once, when a receive is taken and fewer than `limit` are left.
  void set_limit(std::uint32_t limit);
  /// Throws std::invalid_argument if the receives posted would not fit.
  void resize(std::uint32_t depth);

  /// Its events go there from now on.
  void report_to(Environment& environment) { environment_ = &environment; }

  std::uint32_t id() const { return id_; }
  std::uint32_t size() const { return entries_.size(); }
  std::uint32_t depth() const { return entries_.capacity(); }
  std::uint32_t limit() const { return limit_; }
  std::uint32_t max_sges() const { return max_sges_; }
  memory::DomainId domain() const { return domain_; }

 private:
  struct Entry {
    std::uint64_t id;
    std::uint32_t capacity;
    std::uint32_t sge_count;
  };

  std::span<const Sge> front_sges() const {
    return std::span(sges_).subspan(entries_.slot_of(entries_.begin_index()) * max_sges_, entries_.front().sge_count);
  }

  Ring<Entry> entries_;
  std::uint32_t max_sges_;
  std::uint32_t limit_ = 0;
  std::vector<Sge> sges_;
  memory::DomainId domain_;
  std::uint32_t id_;
  Environment* environment_;
};

}  // namespace uroce::transport

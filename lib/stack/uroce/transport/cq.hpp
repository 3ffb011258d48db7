#pragma once

#include <span>

#include <uroce/base/pinned.hpp>
#include <uroce/base/ring.hpp>
#include <uroce/transport/completion.hpp>

namespace uroce::transport {

class Environment;

class Cq : Pinned {
 public:
  Cq(Environment& environment, std::uint32_t id, std::uint32_t depth);

  std::uint32_t id() const { return id_; }
  std::size_t depth() const { return entries_.capacity(); }
  bool is_armed() const { return armed_ != Armed::no; }
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  /// False once the CQ has overrun. What it held can still be polled, but it takes no more.
  bool push(const Completion& completion, bool solicited = false) {
    if (entries_.full() || overrun_) [[unlikely]]
      return refuse();
    (entries_.push() = completion).solicited = solicited;
    if (armed_ != Armed::no) [[unlikely]]
      notify_if(armed_ == Armed::any || solicited || !completion.ok());
    return true;
  }

  /// The next completion to be polled. There must be one.
  const Completion& oldest() const { return entries_.front(); }
  std::size_t poll(std::span<Completion> into) {
    std::size_t count = 0;
    for (; count < into.size() && !entries_.empty(); entries_.pop()) into[count++] = entries_.front();
    return count;
  }

  /// Asks for one notification: of the next completion, or of the next solicited or failed one.
  void arm(bool solicited_only) { armed_ = std::max(armed_, solicited_only ? Armed::solicited : Armed::any); }
  /// Notifies at once if it is armed for a completion that it already holds.
  void notify_of_unpolled();
  /// Throws std::invalid_argument if the completions held would not fit.
  void resize(std::uint32_t depth);
  /// Its notifications and events go there from now on.
  void report_to(Environment& environment) { environment_ = &environment; }
  /// Removes a QP's completions, and returns how many were of receives.
  std::size_t purge(std::uint32_t qp);

 private:
  enum class Armed : std::uint8_t { no, solicited, any };

  bool refuse();
  void notify_if(bool wanted);

  Ring<Completion> entries_;
  Armed armed_ = Armed::no;
  bool overrun_ = false;
  std::uint32_t id_;
  Environment* environment_;
};

}  // namespace uroce::transport

#include "strict_mode.hpp"

#include <fmt/format.h>

#include <ranges>

#include <uroce/attach/findings.hpp>
#include <uroce/base/no_cancellation.hpp>
#include <uroce/base/valgrind.hpp>

#include "session.hpp"

namespace uroce::verbs {
namespace {

/// A program may wait where the device cannot see it: on a socket, or by spinning on memory.
constexpr Duration longest_hold = std::chrono::milliseconds(2);
/// Fewer may be a look in passing, after which the program goes on with its work.
constexpr unsigned polls_that_show_waiting = 4;
constexpr unsigned most_reports = 10;

std::atomic<std::uint64_t> receives_polled = 0;

/// Nothing if the QP may not read all of the bytes.
std::optional<std::size_t> hash_of(const Qp& qp, std::span<const Sge> sges) {
  const memory::KeyTable& keys = qp.pair.device().engine().environment().keys;
  std::size_t hash = 0;
  for (const Sge& sge : sges) {
    if (sge.length == 0) continue;
    const std::uint8_t* start =
        keys.local(sge.lkey, sge.address, sge.length, Access::none, own(qp.qp_base.pd).domain.id());
    if (start == nullptr) return std::nullopt;
    hash = 31 * hash + std::hash<std::string_view>{}({reinterpret_cast<const char*>(start), sge.length});
    keys.end_cpu_access();
  }
  // A program may send bytes that it never set.
  mark_initialised(&hash, sizeof hash);
  return hash;
}

/// Changes when a message, or the answer to a READ or an atomic, reaches the QP. A UD QP has no count of its own.
std::uint64_t arrivals_at(const Qp& qp) {
  if (qp.pair.type() == QpType::ud) return qp.pair.device().counters().rx_packets;
  return (qp.pair.arrived_bytes() << 24) + qp.pair.expected_psn().value();
}

}  // namespace

PostResult StrictMode::hold(Qp& qp, const SendRequest& request) {
  if (const PostResult result = qp.pair.check_send(request); result != PostResult::ok) return result;
  const std::uint32_t number = qp.qp_base.qp_num;
  Sends& sends = sends_[number];
  sends.qp = &qp;
  if (holding_.empty()) vain_polls_ = 0;
  if (sends.held.empty()) holding_.push_back(number);

  const std::span<const Sge> sges = request.local.elements();
  Held& held = sends.held.emplace_back(Held{request});
  held.watch.id = request.id;
  held.watch.sges.assign(sges.begin(), sges.end());
  held.watch.serial = sends.posted++;
  held.inline_bytes.assign(request.inline_data.begin(), request.inline_data.end());
  if (request.binding != nullptr) held.binding = *request.binding;
  if (request.target.address != nullptr) held.address = *request.target.address;
  // A fenced request may send what an earlier READ has yet to fetch.
  const bool awaits_its_data = request.fenced && sends.fetches_end > sends.completed;
  if (request.opcode <= Opcode::write_with_immediate && !sges.empty() && !awaits_its_data)
    held.watch.hash = hash_of(qp, sges);
  if (request.opcode >= Opcode::read && request.opcode <= Opcode::fetch_add) sends.fetches_end = sends.posted;

  if (!std::exchange(has_timer_, true))
    session_.progress().after(longest_hold, [this] {
      has_timer_ = false;
      start_held();
    });
  return PostResult::ok;
}

void StrictMode::start(Sends& sends) {
  Qp& qp = *sends.qp;
  const bool will_read = qp.pair.state() < QpState::sqe;
  for (Held& held : std::exchange(sends.held, {})) {
    SendRequest& request = held.request;
    request.local = std::span<const Sge>(held.watch.sges);
    request.inline_data = held.inline_bytes;
    if (held.binding) request.binding = &*held.binding;
    if (held.address) request.target.address = &*held.address;
    if (qp.pair.try_post_send(request) != PostResult::ok) {
      --qp.send_slots.used;
      continue;
    }
    if (!held.watch.hash || !will_read) continue;
    if (const std::optional<std::size_t> hash = hash_of(qp, held.watch.sges); hash != held.watch.hash) {
      report(qp, held.watch, hash ? "changed" : "was deregistered or unmapped");
      continue;
    }
    held.watch.arrivals = arrivals_at(qp);
    held.watch.receives = receives_polled;
    sends.started.push_back(std::move(held.watch));
    watching_.insert(qp.qp_base.qp_num);
  }
}

void StrictMode::start_held() {
  unsigned shards = 0;
  // Backwards, because nothing orders the requests of different QPs.
  for (const std::vector<std::uint32_t> numbers = std::exchange(holding_, {});
       const std::uint32_t number : std::ranges::subrange(numbers.rbegin(), numbers.rend())) {
    start(sends_.at(number));
    shards |= 1U << attach::shard_of(number);
  }
  for_each_shard_in(shards, [this](ShardIndex shard) { session_.progress().transmit(shard); });
}

std::size_t StrictMode::on_poll(Cq& cq) {
  const std::size_t allowed = cq.delay.on_poll(cq.queue.size());
  if (allowed == 0 && ++vain_polls_ >= polls_that_show_waiting) start_held();
  return allowed;
}

void StrictMode::on_polled(const Completion& completion) {
  if (completion.is_receive()) {
    // It may answer any request that has started, and so prove to the program that the buffer has been read.
    for (const std::uint32_t number : std::exchange(watching_, {})) finish_watches(sends_.at(number), UINT64_MAX);
    ++receives_polled;
  } else if (const auto found = sends_.find(completion.qp); found != sends_.end()) {
    finish_watches(found->second, found->second.completed += completion.requests);
  }
}

void StrictMode::finish_watches(Sends& sends, std::uint64_t end) {
  const Qp& qp = *sends.qp;
  for (; !sends.started.empty() && sends.started.front().serial < end; sends.started.pop_front()) {
    const Watch& watch = sends.started.front();
    // The peer's answer may have shown the program that the request arrived, or have been placed in the same buffer.
    // It may also have come through another device.
    if (watch.arrivals != arrivals_at(qp) || watch.receives != receives_polled) continue;
    if (const std::optional<std::size_t> hash = hash_of(qp, watch.sges); hash && hash != watch.hash)
      report(qp, watch, "changed");
  }
}

void StrictMode::flush(Qp& qp) {
  const auto found = sends_.find(qp.qp_base.qp_num);
  if (found == sends_.end()) return;
  std::erase(holding_, found->first);
  found->second.started.clear();
  start(found->second);
}

void StrictMode::forget(const Qp& qp) {
  std::erase(holding_, qp.qp_base.qp_num);
  watching_.erase(qp.qp_base.qp_num);
  sends_.erase(qp.qp_base.qp_num);
}

void StrictMode::report(const Qp& qp, const Watch& watch, const char* what) {
  if (reports_ == most_reports) return;
  const NoCancellation uninterrupted;
  attach::report_finding(fmt::format(
      "QP {:#x}, wr_id {} ({:#x}): the send buffer at {:#x} {} while the request was posted; leave it alone until the "
      "request's completion or a later one has been polled, or use IBV_SEND_INLINE{}",
      qp.qp_base.qp_num, watch.id, watch.id, watch.sges.front().address, what,
      ++reports_ == most_reports ? " (no more of these are shown)" : ""));
}

}  // namespace uroce::verbs

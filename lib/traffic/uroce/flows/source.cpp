#include "source.hpp"

namespace uroce::flows {
namespace {

/// So that a step is short, however many QPs there are.
constexpr std::uint64_t messages_per_step = 256;

/// A batch's messages all get the latency of its last, so it is kept to a few packets' worth. A small count must still
/// reach every QP.
std::uint32_t batch_for(const Load& load) {
  const std::uint32_t per_qp =
      std::min<std::uint64_t>(load.depth, load.count != 0 ? load.count / load.qps : load.depth);
  return std::clamp(std::min(per_qp / 4, (32U << 10) / std::max(load.sizes.largest(), 1U)), 1U, 32U);
}

}  // namespace

Source::Source(Site& at, std::uint32_t flow, const Needs& needs, bool may_batch)
    : Actor(at),
      load(at.plan.group_of(flow).load),
      end(add_end(flow, true, needs)),
      start_(at.plan.group_of(flow).start),
      arrivals_(load, start_, Dice(at.plan.seed, flow)),
      batch_(may_batch && arrivals_.all_alike() && load.rate == 0 ? batch_for(load) : 1),
      transfer_length_(load.transfer_length()),
      lanes_(load.qps),
      ready_(load.qps) {
  for (std::uint32_t lane = 0; lane < load.qps; ++lane) enlist_if_ready(lane);
}

Time Source::advance(Time now) {
  for (const std::uint64_t limit = arrivals_.taken() + messages_per_step; !stopped_;) {
    const Time due = arrivals_.next().due;
    stopped_ = left() == 0 || now > load.end;
    if (stopped_) break;
    if (due > now || ready_.empty())
      return std::min(due > now ? due : never, load.end == never ? never : load.end + Duration(1));
    if (arrivals_.taken() >= limit) return now;
    post_next(now);
  }
  return never;
}

void Source::post_next(Time now) {
  Message message{arrivals_.next(), static_cast<std::uint32_t>(std::min<std::uint64_t>(batch_, left())), ready_.front(),
                  arrivals_.taken()};
  if (load.rate == 0) message.due = now;
  if (transfer_length_ > 1 && message.number % transfer_length_ == 0)
    open_transfer_ = transfers_.add({message.due, std::min(transfer_length_, left())});
  message.transfer = open_transfer_;
  issue(*end.lanes[message.lane], message, messages_.add(message));

  arrivals_.take(message.count);
  outstanding_ += message.count;
  ready_.pop();
  lanes_[message.lane].outstanding += message.count;
  lanes_[message.lane].is_ready = false;
  enlist_if_ready(message.lane);
}

void Source::complete(std::uint32_t slot, Time now) {
  Message& message = messages_[slot];
  const std::uint32_t messages = std::exchange(message.count, 0);
  messages_.vacant.push_back(slot);
  outstanding_ -= messages;
  lanes_[message.lane].outstanding -= messages;
  enlist_if_ready(message.lane);
  completed_at_ = now;
  const std::uint64_t bytes = std::uint64_t{messages} * message.size;
  count(end, messages, bytes, message.due, now);
  count_payload(message.pushes() ? end.tally.pushed : end.tally.fetched, lanes_[message.lane].pace, bytes, message.due,
                now);

  if (transfer_length_ <= 1) return;
  Transfer& transfer = transfers_[message.transfer];
  transfer.left -= messages;
  if (transfer.left > 0) return;
  if (now > site.plan.warmup) end.tally.completion_times.add(now - transfer.due);
  transfers_.vacant.push_back(message.transfer);
}

void Source::enlist_if_ready(std::uint32_t lane) {
  if (lanes_[lane].is_ready || lanes_[lane].outstanding + batch_ > load.depth) return;
  lanes_[lane].is_ready = true;
  ready_.push() = lane;
}

void Source::complete_report(HostResult& result, Time now) const {
  FlowTally& tally = result.flows.back();
  const Time last = left() == 0 ? completed_at_ : std::max(completed_at_, load.end);
  tally.measured = measured_between(start_, finished() ? last : now);
  tally.unfinished = outstanding_ + (load.count != 0 ? left() : 0);
}

}  // namespace uroce::flows

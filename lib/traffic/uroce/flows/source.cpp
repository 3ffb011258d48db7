#include "source.hpp"

namespace uroce::flows {
namespace {

/// So that a step is short, however many QPs there are. A step also refills the QPs that have just completed
/// something, while they are in the cache.
constexpr std::uint64_t messages_per_step = 256;

/// A batch's messages all get the latency of its last, so it is kept to a few packets' worth. A small count must still
/// reach every QP.
std::uint32_t batch_for(const Load& load) {
  if (!load.all_alike()) return 1;
  if (load.batch != 0) return load.batch;
  if (load.rate > 0 || load.verify) return 1;
  const std::uint32_t per_qp =
      std::min<std::uint64_t>(load.depth, load.count != 0 ? load.count / load.qps : load.depth);
  return std::clamp(std::min(per_qp / 4, (32U << 10) / std::max(load.sizes.largest(), 1U)), 1U, 32U);
}

}  // namespace

Source::Source(Site& at, std::uint32_t flow, bool is_source, const Needs& needs, bool may_batch)
    : Actor(at),
      load(at.plan.group_of(flow).load),
      end(add_end(flow, is_source, needs)),
      start_(at.plan.group_of(flow).start),
      end_(load.end),
      arrivals_(load, start_, Dice(at.plan.seed, flow)),
      batch_(may_batch ? batch_for(load) : 1),
      transfer_length_(load.batch != 0 ? 1 : load.transfer_length()),
      lanes_(load.qps),
      ready_(load.qps) {
  next_round();
}

void Source::next_round() {
  const std::uint64_t in_all = load.even_qps && load.count != 0 ? load.count / load.qps : UINT64_MAX;
  lane_limit_ = load.has_rounds() ? std::min(in_all, lane_limit_ + load.depth) : in_all;
  for (std::uint32_t lane = 0; lane < load.qps; ++lane) enlist_if_ready(lane);
}

void Source::stop(Time now) {
  end_ = std::min(end_, now);
  stopped_ = true;
}

Time Source::advance(Time now) {
  const std::uint64_t limit = arrivals_.taken() + messages_per_step + std::exchange(newly_completed_, 0);
  while (!stopped_) {
    const Time due = arrivals_.next().due;
    stopped_ = left() == 0 || now > end_;
    if (stopped_) break;
    if (due > now || ready_.empty())
      return std::min(due > now ? due : never, end_ == never ? never : end_ + Duration(1));
    if (arrivals_.taken() >= limit) return now;
    post_next(now);
  }
  return never;
}

std::uint32_t Source::take_due(std::uint32_t most, Time now) {
  if (load.rate == 0) {
    arrivals_.take(most);
    return most;
  }
  std::uint32_t count = 0;
  for (; count < most && arrivals_.next().due <= now; ++count) arrivals_.take(1);
  return count;
}

void Source::post_next(Time now) {
  Lane& lane = lanes_[ready_.front()];
  Message message{arrivals_.next(), 0, ready_.front(), arrivals_.taken(), lane.posted};
  if (load.rate == 0 || load.batch != 0) message.due = now;
  if (transfer_length_ > 1 && message.number % transfer_length_ == 0)
    open_transfer_ = transfers_.add({message.due, std::min(transfer_length_, left())});
  message.transfer = open_transfer_;
  message.count = take_due(std::min<std::uint64_t>(batch_on(lane), left()), now);
  std::uint64_t& of_kind = lane.posted_by_kind[message.pushes() ? 0 : 1 + int{message.operation == Operation::atomic}];
  message.number_of_kind = std::exchange(of_kind, of_kind + message.count);
  issue(*end.lanes[message.lane], message, messages_.add(message));

  outstanding_ += message.count;
  ready_.pop();
  lane.posted += message.count;
  lane.outstanding += message.count;
  lane.is_ready = false;
  enlist_if_ready(message.lane);
}

void Source::complete(std::uint32_t slot, Time now) {
  Message& message = messages_[slot];
  const std::uint32_t messages = std::exchange(message.count, 0);
  messages_.vacant.push_back(slot);
  outstanding_ -= messages;
  newly_completed_ += messages;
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
  const std::uint32_t batch = batch_on(lanes_[lane]);
  if (lanes_[lane].is_ready || batch == 0 || lanes_[lane].outstanding + batch > load.depth) return;
  lanes_[lane].is_ready = true;
  ready_.push() = lane;
}

void Source::complete_report(HostResult& result, Time now) const {
  FlowTally& tally = result.flows.back();
  const Time last = left() == 0 ? completed_at_ : std::max(completed_at_, end_);
  tally.measured = measured_between(start_, finished() ? last : now);
  tally.unfinished = outstanding_ + (load.count != 0 ? left() : 0);
}

}  // namespace uroce::flows

#include "source.hpp"

namespace uroce::flows {
namespace {

/// So that a step is short, however many QPs there are. A step also refills the QPs that have just completed
/// something, while they are in the cache.
constexpr std::uint64_t messages_per_step = 256;

/// A batch's messages all get the latency of its last, so it is kept to a few packets' worth. A small count must still
/// reach every QP.
std::uint32_t batch_for(const Load& load) {
  if (!load.all_alike() || load.is_listed) return 1;
  if (load.batch != 0) return load.batch;
  if (load.rate > 0 || load.verify) return 1;
  const std::uint32_t per_qp =
      std::min<std::uint64_t>(load.depth, load.count != 0 ? load.count / load.qps : load.depth);
  return std::clamp(std::min(per_qp / 4, (32U << 10) / std::max(load.sizes.largest(), 1U)), 1U, 32U);
}

}  // namespace

Source::Source(HostResources& shared, std::uint32_t flow, bool is_source, const Needs& needs, bool may_batch)
    : FlowEndpoint(shared),
      load(shared.plan.group_of(flow).load),
      end(add_end(flow, is_source, needs)),
      flow_(shared.plan.flows[flow]),
      count_(load.is_listed ? flow_.message_count : load.count),
      is_timed_(load.rate > 0 || load.is_listed),
      start_(shared.plan.group_of(flow).start),
      end_(load.end),
      arrivals_(load, start_, SeededRandom(shared.plan.seed, flow), shared.plan.messages_of(flow_)),
      batch_(may_batch ? batch_for(load) : 1),
      transfer_length_(load.batch != 0 ? 1 : load.transfer_length()),
      qp_states_(needs.qps),
      ready_(needs.qps) {
  next_round();
}

void Source::next_round() {
  const std::uint64_t in_all = load.even_qps && load.count != 0 ? load.count / load.qps : UINT64_MAX;
  qp_limit_ = load.has_rounds() ? std::min(in_all, qp_limit_ + load.depth) : in_all;
  for (std::uint32_t qp_index = 0; qp_index < qp_states_.size(); ++qp_index) queue_if_ready(qp_index);
}

void Source::prefetch_for(const FlowQp& qp, const Completion& completion) const {
  if (const std::uint32_t slot = FlowQp::value_in(completion); slot < messages_.size()) prefetch(&messages_[slot]);
  prefetch(&qp_states_[qp.index_in_flow]);
  __builtin_prefetch(static_cast<const void*>(&end.qps[qp.index_in_flow]));
  prefetch(qp.endpoint.get());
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
  if (!is_timed_) {
    arrivals_.take(most);
    return most;
  }
  std::uint32_t count = 0;
  for (; count < most && arrivals_.next().due <= now; ++count) arrivals_.take(1);
  return count;
}

void Source::post_next(Time now) {
  QpState& state = qp_states_[ready_.front()];
  const std::uint32_t slot = messages_.claim();
  Message& message = messages_[slot];
  static_cast<Arrival&>(message) = arrivals_.next();
  message.qp_index = ready_.front();
  message.number = arrivals_.taken();
  message.number_in_qp = state.posted;
  if (load.is_listed && message.due < all_busy_at_) ++end.tally.waited_for_qp;
  if (!is_timed_ || load.batch != 0) message.due = now;
  if (transfer_length_ > 1 && message.number % transfer_length_ == 0)
    transfers_[open_transfer_ = transfers_.claim()] = {message.due, std::min(transfer_length_, left())};
  message.transfer = open_transfer_;
  message.count = take_due(std::min<std::uint64_t>(batch_on(state), left()), now);
  std::uint64_t& of_kind = state.posted_by_kind[message.pushes() ? 0 : 1 + int{message.operation == Operation::atomic}];
  message.number_of_kind = std::exchange(of_kind, of_kind + message.count);
  issue(*end.qps[message.qp_index], message, slot);

  outstanding_ += message.count;
  ready_.pop();
  state.posted += message.count;
  state.outstanding += message.count;
  state.is_ready = false;
  queue_if_ready(message.qp_index);
}

void Source::complete(std::uint32_t slot, Time now) {
  Message& message = messages_[slot];
  const std::uint32_t messages = std::exchange(message.count, 0);
  messages_.vacant.push_back(slot);
  outstanding_ -= messages;
  newly_completed_ += messages;
  qp_states_[message.qp_index].outstanding -= messages;
  if (ready_.empty()) all_busy_at_ = now;
  queue_if_ready(message.qp_index);
  completed_at_ = now;
  const std::uint64_t bytes = std::uint64_t{messages} * message.size;
  count(end, messages, bytes, message.due, now);
  if (!resources.plan.is_single_flow && now > resources.plan.warmup) record(message, messages, now);
  count_payload(message.pushes() ? end.tally.pushed : end.tally.fetched, qp_states_[message.qp_index].pace, bytes,
                message.due, now);

  if (transfer_length_ <= 1) return;
  Transfer& transfer = transfers_[message.transfer];
  transfer.left -= messages;
  if (transfer.left > 0) return;
  if (now > resources.plan.warmup) end.tally.completion_times.add(now - transfer.due);
  transfers_.vacant.push_back(message.transfer);
}

void Source::record(const Message& message, std::uint32_t count, Time now) {
  const Duration time = now - message.due;
  if (resources.plan.logs_messages)
    end.tally.log.insert(end.tally.log.end(), count, {message.operation, message.size, message.due, time});
  if (!flow_.ideal.is_known()) return;
  const double ideal = flow_.ideal.nanoseconds_for(message.size, end.qps.front()->endpoint->path_mtu());
  resources.slowdowns.add(flow_.group, message.size, static_cast<double>(time.count()) / ideal, count);
}

void Source::queue_if_ready(std::uint32_t qp_index) {
  const std::uint32_t batch = batch_on(qp_states_[qp_index]);
  if (qp_states_[qp_index].is_ready || batch == 0 || qp_states_[qp_index].outstanding + batch > load.depth) return;
  qp_states_[qp_index].is_ready = true;
  ready_.push() = qp_index;
}

void Source::complete_report(HostResult& result, Time now) const {
  FlowTally& tally = result.flows.back();
  const Time last = left() == 0 ? completed_at_ : std::max(completed_at_, end_);
  tally.measured = measured_between(start_, finished() ? last : now);
  tally.unfinished = outstanding_ + (count_ != 0 ? left() : 0);
}

}  // namespace uroce::flows

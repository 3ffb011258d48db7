#include "goodput.hpp"

#include <cmath>
#include <numeric>

namespace uroce::results {
namespace {

/// One direction of one flow.
struct PayloadStream {
  FlowEnds* ends = nullptr;
  /// Those that all its packets cross.
  std::vector<std::size_t> bottlenecks;
  /// The interval in which its flow starts.
  std::size_t first_bin = 0;
  std::vector<double> bins;
  double after_warmup = 0;
};

/// Each direction of each host's link, and of all the links together that join a switch to other switches.
class Bottlenecks {
 public:
  explicit Bottlenecks(const MergedResults& run) : switch_of_(run.link_rates.size()) {
    for (const double rate : run.link_rates) rates_.insert(rates_.end(), 2, rate);
    if (!run.result.network) return;
    for (const LinkResult& link : run.result.network->links) {
      if (link.from_node < switch_of_.size()) switch_of_[link.from_node] = link.to_node;
      if (std::min(link.from_node, link.to_node) < switch_of_.size()) continue;
      rates_.resize(std::max(rates_.size(), into(std::max(link.from_node, link.to_node)) + 1));
      rates_[out_of(link.from_node)] += link.bits_per_second;
      rates_[into(link.to_node)] += link.bits_per_second;
    }
  }

  std::vector<std::size_t> between(std::uint32_t from, std::uint32_t to) const {
    if (switch_of_[from] == switch_of_[to] || into(std::max(switch_of_[from], switch_of_[to])) >= rates_.size())
      return {out_of(from), into(to)};
    return {out_of(from), into(to), out_of(switch_of_[from]), into(switch_of_[to])};
  }

  /// A memory link has only the line rate that it was told, and may carry more.
  void forget_those_exceeded(std::span<const PayloadStream> streams, Duration elapsed) {
    const std::vector<double> loads = loads_of(
        streams, [](const PayloadStream& stream) { return std::reduce(stream.bins.begin(), stream.bins.end()); });
    for (std::size_t index = 0; index < rates_.size(); ++index)
      if (loads[index] > bytes_in(elapsed, index)) rates_[index] = HUGE_VAL;
  }

  /// The most that one stream can carry in so long.
  double room_for(const PayloadStream& stream, Duration time) const {
    double room = HUGE_VAL;
    for (const std::size_t index : stream.bottlenecks) room = std::min(room, bytes_in(time, index));
    return room;
  }

  /// For each stream, how much of its `bytes_of` does not fit in `time` when all are cut alike.
  std::vector<double> excesses(std::span<const PayloadStream> streams, Duration time, const auto& bytes_of) const {
    const std::vector<double> loads = loads_of(streams, bytes_of);
    std::vector<double> excesses;
    excesses.reserve(streams.size());
    for (const PayloadStream& stream : streams) {
      double share = 1;
      for (const std::size_t index : stream.bottlenecks)
        if (const double room = bytes_in(time, index); loads[index] > room)
          share = std::min(share, room / loads[index]);
      // Less than a byte goes with the rest, or it would be cut in each interval until it is too small for a double.
      const double kept = bytes_of(stream) * share;
      excesses.push_back(bytes_of(stream) - (share < 1 && kept < 1 ? 0 : kept));
    }
    return excesses;
  }

 private:
  static std::size_t out_of(std::uint32_t node) { return 2 * std::size_t{node}; }
  static std::size_t into(std::uint32_t node) { return out_of(node) + 1; }
  double bytes_in(Duration time, std::size_t index) const {
    return time > Duration{} ? rates_[index] / 8 * to_seconds(time) : 0;
  }

  std::vector<double> loads_of(std::span<const PayloadStream> streams, const auto& bytes_of) const {
    std::vector<double> loads(rates_.size());
    for (const PayloadStream& stream : streams)
      for (const std::size_t index : stream.bottlenecks) loads[index] += bytes_of(stream);
    return loads;
  }

  std::vector<std::uint32_t> switch_of_;
  std::vector<double> rates_;
};

void add_stream(std::vector<PayloadStream>& streams, PayloadStream stream, const flows::Payload& payload,
                const MergedResults& run) {
  flows::Series series = payload.over_time;
  series.coarsen_to(run.interval);
  stream.bins.resize(run.bin_count);
  for (std::size_t bin = 0; bin < series.bins.size(); ++bin)
    stream.bins[std::min(bin, run.bin_count - 1)] += static_cast<double>(series.bins[bin]);
  stream.after_warmup = static_cast<double>(payload.after_warmup);
  streams.push_back(std::move(stream));
}

std::vector<PayloadStream> streams_of(MergedResults& run, const Bottlenecks& bottlenecks) {
  std::vector<PayloadStream> streams;
  for (FlowEnds& ends : run.flows) {
    const flows::Flow& flow = *ends.flow;
    const auto first_bin = static_cast<std::size_t>(run.plan.groups[flow.group].start / run.interval);
    for (const flows::FlowTally* end : {ends.source, ends.destination}) {
      if (end != nullptr && !end->pushed.over_time.bins.empty())
        add_stream(streams, {&ends, bottlenecks.between(flow.source, flow.destination), first_bin, {}}, end->pushed,
                   run);
      if (end != nullptr && !end->fetched.over_time.bins.empty())
        add_stream(streams, {&ends, bottlenecks.between(flow.destination, flow.source), first_bin, {}}, end->fetched,
                   run);
    }
  }
  return streams;
}

/// Moves what does not fit in one interval to its neighbour.
void move_excess(std::span<PayloadStream> streams, std::size_t from, std::size_t to, const Bottlenecks& bottlenecks,
                 const MergedResults& run) {
  const std::vector<double> excesses = bottlenecks.excesses(
      streams, run.length_of(from), [&](const PayloadStream& stream) { return stream.bins[from]; });
  for (std::size_t index = 0; index < streams.size(); ++index) {
    if (to < streams[index].first_bin) continue;
    streams[index].bins[from] -= excesses[index];
    streams[index].bins[to] += excesses[index];
  }
}

/// What does not fit in the measured time crossed during the warm-up.
void leave_out_warmup(std::span<PayloadStream> streams, const Bottlenecks& bottlenecks, const MergedResults& run) {
  for (PayloadStream& stream : streams)
    if (const flows::FlowTally* source = stream.ends->source)
      stream.after_warmup = std::min(stream.after_warmup, bottlenecks.room_for(stream, source->measured));
  const std::vector<double> excesses = bottlenecks.excesses(
      streams, run.elapsed - run.plan.warmup, [](const PayloadStream& stream) { return stream.after_warmup; });
  for (std::size_t index = 0; index < streams.size(); ++index) streams[index].after_warmup -= excesses[index];
}

}  // namespace

void add_goodput(MergedResults& run) {
  for (FlowEnds& ends : run.flows) ends.payload.resize(run.bin_count);
  if (run.bin_count == 0) return;
  Bottlenecks bottlenecks(run);
  std::vector<PayloadStream> streams = streams_of(run, bottlenecks);
  bottlenecks.forget_those_exceeded(streams, run.elapsed);

  for (std::size_t bin = run.bin_count - 1; bin > 0; --bin) move_excess(streams, bin, bin - 1, bottlenecks, run);
  // Cutting all flows alike may have taken some further back than there is room.
  for (std::size_t bin = 0; bin + 1 < run.bin_count; ++bin) move_excess(streams, bin, bin + 1, bottlenecks, run);
  if (run.plan.warmup > Time{}) leave_out_warmup(streams, bottlenecks, run);

  for (const PayloadStream& stream : streams) {
    std::vector<double>& sum = stream.ends->payload;
    std::ranges::transform(sum, stream.bins, sum.begin(), std::plus());
    stream.ends->measured_payload += stream.after_warmup;
  }
}

}  // namespace uroce::results

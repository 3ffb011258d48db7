#include "figures.hpp"

#include <cmath>
#include <set>

namespace uroce::results {
namespace {

/// A key of the report, the QP's counter for it, and the device's.
struct CountKey {
  const char* key;
  std::string_view of_qp;
  std::array<std::string_view, 2> of_device;
};

constexpr std::array<CountKey, 7> count_keys{{
    {"retransmitted_packets", "retransmitted_packets", {"retransmitted_packets"}},
    {"naks", "naks", {"packet_seq_err", "implied_nak_seq_err"}},
    {"timeouts", "timeouts", {"local_ack_timeout_err"}},
    {"rnr_naks", "rnr_naks", {"rnr_nak_retry_err"}},
    {"rnr_wait_us", "rnr_wait_ns", {"rnr_wait_ns"}},
    {"ce_marked", "ce_marked", {"np_ecn_marked_roce_packets"}},
    {"cnps", "cnps_sent", {"np_cnp_sent"}},
}};

Json count_as(std::string_view key, std::optional<std::uint64_t> count) {
  return count && key.ends_with("_us") ? Json(microseconds(Duration(*count))) : or_null(count);
}

std::optional<std::uint64_t> qp_count(std::span<const FlowEnds> flows, std::string_view name) {
  std::uint64_t sum = 0;
  for (const FlowEnds& ends : flows)
    for (const flows::FlowTally* end : {ends.source, ends.destination}) {
      if (end == nullptr || !end->counts.contains(name)) return std::nullopt;
      sum += end->counts.find(name)->second;
    }
  return sum;
}

/// What the sources of some flows measured, together.
struct Measured {
  void add(const FlowEnds& ends, const MergedResults& run) {
    const flows::FlowTally& tally = *ends.source;
    const flows::Group& group = run.plan.groups[ends.flow->group];
    messages += tally.messages;
    bytes += tally.bytes;
    unfinished += tally.unfinished;
    latencies += tally.latencies;
    const bool has_own = group.kind == flows::Group::Kind::collective || group.load.transfer_length() > 1;
    completion_times += has_own ? tally.completion_times : tally.latencies;
    latency_changes += tally.latency_changes;
    latency_change_count += tally.latency_change_count;
    payload.resize(run.bin_count);
    std::ranges::transform(payload, ends.payload, payload.begin(), std::plus());
    if (tally.measured == Duration{}) return;
    measured_payload += ends.measured_payload;
    // Messages that began in the warm-up count for the part of them that came after it.
    const auto completed = static_cast<double>(tally.bytes);
    measured_messages += static_cast<double>(tally.messages) *
                         (ends.measured_payload < completed ? ends.measured_payload / completed : 1);
    const Time start = std::max(group.start, run.plan.warmup);
    from = std::min(from, start);
    until = std::max(until, start + tally.measured);
    has_listed_flows |= group.load.is_listed;
    goodputs.push_back(8 * ends.measured_payload / static_cast<double>(tally.measured.count()));
  }

  Json per_nanosecond(double amount) const {
    return goodputs.empty() ? Json() : Json(rounded(amount / static_cast<double>((until - from).count())));
  }

  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t unfinished = 0;
  flows::Histogram latencies;
  flows::Histogram completion_times;
  Duration latency_changes{};
  std::uint64_t latency_change_count = 0;
  std::vector<double> payload;
  double measured_payload = 0;
  double measured_messages = 0;
  Time from = never;
  Time until{};
  std::vector<double> goodputs;
  /// These each offer what chance gave them, so their goodputs say nothing of fairness.
  bool has_listed_flows = false;
};

/// A histogram rounds, and nothing can have taken longer than the run.
double quantile_us(const flows::Histogram& times, double share, const MergedResults& run) {
  return microseconds(std::min(times.quantile(share), run.elapsed));
}

Json percentiles_of(const flows::Histogram& times, const MergedResults& run) {
  static constexpr std::array<std::pair<const char*, double>, 6> shares{
      {{"min", 0}, {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}, {"max", 1}}};
  Json percentiles;
  for (const auto& [key, share] : shares)
    percentiles[key] = times.size() == 0 ? Json() : Json(quantile_us(times, share, run));
  return percentiles;
}

Json distribution_of(const flows::Histogram& times, const MergedResults& run) {
  Json points = Json::array();
  if (times.size() == 0) return points;
  const auto add = [&](double share) { points.push_back({quantile_us(times, share, run), share}); };
  for (int percent = 0; percent < 100; percent += 2) add(percent / 100.0);
  for (const double share : {0.99, 0.995, 0.999, 0.9999, 1.0}) add(share);
  return points;
}

/// Jain's index.
Json fairness_of(const std::vector<double>& goodputs) {
  double sum = 0;
  double squares = 0;
  for (const double goodput : goodputs) {
    sum += goodput;
    squares += goodput * goodput;
  }
  return sum == 0 ? Json() : Json(rounded(sum * sum / squares / static_cast<double>(goodputs.size())));
}

bool all_send_alike(std::span<const FlowEnds> flows) {
  return std::ranges::all_of(flows, [&](const FlowEnds& ends) {
    return ends.flow->message_count == 1 && ends.flow->largest == flows.front().flow->largest;
  });
}

/// Null unless there was something to check, and every end that checks has been heard from.
Json verdict_on_data(std::span<const FlowEnds> flows, const flows::Plan& plan) {
  std::uint64_t checked = 0;
  bool all_heard = true;
  for (const FlowEnds& ends : flows) {
    const flows::Group& group = plan.groups[ends.flow->group];
    if (!group.load.verify && group.kind != flows::Group::Kind::collective) continue;
    for (const flows::FlowTally* end : {ends.source, ends.destination}) {
      if (end != nullptr && end->found_wrong_data) return false;
      all_heard = all_heard && (end != nullptr || (group.target && ends.source != nullptr));
      checked += end != nullptr ? end->checked : 0;
    }
  }
  return all_heard && checked > 0 ? Json(true) : Json();
}

}  // namespace

double rounded(double value) {
  if (value <= 0 || value >= 1e6) return std::round(value);
  const double scale = std::pow(10.0, 5 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

Json figures_of(std::span<const FlowEnds> flows, const MergedResults& run, bool in_detail) {
  Measured measured;
  std::set<std::uint32_t> senders;
  for (const FlowEnds& ends : flows) {
    senders.insert(ends.flow->source);
    if (ends.source != nullptr) measured.add(ends, run);
  }
  const bool is_known = std::ranges::any_of(flows, [](const FlowEnds& ends) { return ends.source != nullptr; });
  const auto known = [&](std::uint64_t count) { return is_known ? Json(count) : Json(); };

  Json figures;
  figures["goodput_gbps"] = measured.per_nanosecond(8 * measured.measured_payload);
  figures["messages_per_second"] = measured.per_nanosecond(1e9 * measured.measured_messages);
  figures["messages"] = known(measured.messages);
  figures["bytes"] = known(measured.bytes);
  figures["unfinished_messages"] = known(measured.unfinished);
  figures["latency_us"] = percentiles_of(measured.latencies, run);
  figures["completion_time_us"] = percentiles_of(measured.completion_times, run);
  figures["jitter_us"] =
      measured.latency_change_count == 0
          ? Json()
          : Json(rounded(microseconds(measured.latency_changes) / static_cast<double>(measured.latency_change_count)));
  figures["verified"] = verdict_on_data(flows, run.plan);
  for (const CountKey& count : count_keys) figures[count.key] = count_as(count.key, qp_count(flows, count.of_qp));
  const std::vector<std::uint32_t> sources(senders.begin(), senders.end());
  figures["pause_frames"] = or_null(run.host_count(sources, "rx_pause_frames"));
  figures["paused_us"] = count_as("paused_us", run.host_count(sources, "rx_pause_ns"));
  if (in_detail) {
    figures["fairness"] = measured.has_listed_flows && !all_send_alike(flows) ? Json() : fairness_of(measured.goodputs);
    figures["latency_distribution"] = distribution_of(measured.latencies, run);
  }
  figures["series"]["goodput_gbps"] = run.gbps_over_time(measured.payload);
  return figures;
}

void use_device_counts(Json& figures, std::span<const std::uint32_t> hosts, const MergedResults& run) {
  for (const CountKey& count : count_keys) {
    std::optional<std::uint64_t> sum = run.host_count(hosts, count.of_device[0]);
    if (sum && !count.of_device[1].empty()) *sum += run.host_count(hosts, count.of_device[1]).value_or(0);
    figures[count.key] = count_as(count.key, sum);
  }
}

}  // namespace uroce::results

// A host's result travels between processes as MessagePack.
#include <uroce/flows/duration_json.hpp>

#include "parse_bounded.hpp"
#include "run_result.hpp"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& value) { to = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<T>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace uroce {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FaultOutcome, at, psn, asked_after, asked_by, resent_after, resent_packets,
                                   acknowledged_after, cnp_after, rate_before, rate_after)

namespace flows {

inline void to_json(nlohmann::json& to, const Histogram& histogram) {
  to = nlohmann::json::array();
  histogram.for_each([&](Duration duration, std::uint64_t times) { to.push_back(std::pair(duration, times)); });
}

inline void from_json(const nlohmann::json& from, Histogram& histogram) {
  for (const nlohmann::json& bucket : from) histogram.add(bucket.at(0).get<Duration>(), bucket.at(1));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Series, merge, interval, max_bins, bins)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Payload, over_time, after_warmup)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankTally, group, iterations, time, began, finished)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MessageRecord, operation, size, due, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slowdowns::SizeClass, largest, ratios)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slowdowns, classes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe, flow, is_reverse, path_mtu, largest, sent_ecn_is_known, has_class,
                                   traffic_class)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FlowTally, flow, is_source, qps, path_mtu, recovery, messages, bytes, measured,
                                   unfinished, waited_for_qp, writing, latencies, completion_times, log,
                                   latency_changes, latency_change_count, pushed, fetched, allowed_rate, counts,
                                   checked, found_wrong_data, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostResult, elapsed, finished, flows, ranks, slowdowns, faults, probes, counts,
                                   measured_counts, pause_frames, cnps, busy, cpu_seconds, line_rate, machine)

}  // namespace flows

namespace results {
namespace {

/// Whether a report can index and divide by its fields.
bool fits_plan(const flows::HostResult& result, const flows::Plan& plan) {
  const auto is_sound = [&](const flows::FlowTally& tally) {
    const auto is_operation = [](const flows::MessageRecord& record) {
      return record.operation <= flows::Operation::atomic;
    };
    return tally.flow < plan.flows.size() && std::ranges::all_of(tally.log, is_operation) &&
           tally.measured >= Duration{} &&
           std::min({tally.pushed.over_time.interval, tally.fetched.over_time.interval, tally.allowed_rate.interval}) >
               Duration{};
  };
  return result.elapsed >= Duration{} && std::min(result.pause_frames.interval, result.cnps.interval) > Duration{} &&
         std::ranges::all_of(result.flows, is_sound);
}

}  // namespace

std::vector<std::uint8_t> encode(const flows::HostResult& result) { return nlohmann::json::to_msgpack(result); }

flows::HostResult decode(Bytes bytes, const flows::Plan& plan) try {
  const std::string_view input(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  auto result = parse_bounded(input, nlohmann::json::input_format_t::msgpack).get<flows::HostResult>();
  if (!fits_plan(result, plan)) throw std::invalid_argument("it is of another plan");
  return result;
} catch (const std::exception&) {
  throw std::runtime_error("a host's result cannot be read; run the same version of uroce on all hosts");
}

}  // namespace results
}  // namespace uroce

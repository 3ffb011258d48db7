#include <bit>
#include <stdexcept>
#include <utility>

#include "run_result.hpp"

// A result is its fields one after another, in little-endian words. One list of fields serves both directions.
namespace uroce::results {
namespace {

void visit_fields(auto& coder, flows::Series& series) {
  coder(series.merge, series.interval, series.max_bins, series.bins);
}
void visit_fields(auto& coder, flows::Payload& payload) { coder(payload.over_time, payload.after_warmup); }
void visit_fields(auto& coder, flows::RankTally& rank) { coder(rank.group, rank.iterations, rank.time); }

void visit_fields(auto& coder, flows::Probe& probe) {
  coder(probe.flow, probe.is_reverse, probe.path_mtu, probe.largest, probe.sent_ecn_is_known, probe.has_class,
        probe.traffic_class);
}

void visit_fields(auto& coder, flows::FlowTally& flow) {
  coder(flow.flow, flow.is_source, flow.qps, flow.path_mtu, flow.recovery, flow.messages, flow.bytes, flow.measured,
        flow.unfinished, flow.latencies, flow.completion_times, flow.latency_changes, flow.latency_change_count,
        flow.pushed, flow.fetched, flow.allowed_rate, flow.counts, flow.checked, flow.found_wrong_data, flow.error);
}

void visit_fields(auto& coder, FaultOutcome& fault) {
  coder(fault.at, fault.psn, fault.asked_after, fault.asked_by, fault.resent_after, fault.resent_packets,
        fault.acknowledged_after, fault.cnp_after, fault.rate_before, fault.rate_after);
}

void visit_fields(auto& coder, flows::HostResult& host) {
  coder(host.elapsed, host.finished, host.flows, host.ranks, host.faults, host.probes, host.counts,
        host.measured_counts, host.pause_frames, host.cnps, host.busy, host.cpu_seconds, host.line_rate, host.machine);
}

template <typename First, typename Second>
void visit_fields(auto& coder, std::pair<First, Second>& pair) {
  coder(pair.first, pair.second);
}

/// Each field is turned into words and back. When writing, that leaves it as it was.
class Coder {
 public:
  Coder() = default;
  explicit Coder(Bytes from) : reading_(true), from_(from) {}

  void operator()(auto&... fields) { (code(fields), ...); }
  bool has_more() const { return !from_.empty(); }

  static void require(bool holds) {
    if (!holds) throw std::runtime_error("a host's result cannot be read; run the same version of uroce on all hosts");
  }

  std::vector<std::uint8_t> written;

 private:
  std::uint64_t word(std::uint64_t value) {
    if (!reading_) {
      written.resize(written.size() + 8);
      store(&written[written.size() - 8], htole64(value));
      return value;
    }
    require(from_.size() >= 8);
    return le64toh(load<std::uint64_t>(std::exchange(from_, from_.subspan(8)).data()));
  }

  template <typename T>
  void code(T& field) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      field = static_cast<T>(word(static_cast<std::uint64_t>(field)));
    } else if constexpr (requires { field.resize(0); }) {
      const std::uint64_t size = word(field.size());
      require(!reading_ || size <= from_.size() / 8);
      field.resize(size);
      for (auto& item : field) code(item);
    } else {
      visit_fields(*this, field);
    }
  }

  void code(Duration& duration) {
    duration = Duration(word(duration.count()));
    require(duration >= Duration{});
  }

  void code(std::optional<double>& number) {
    const bool is_known = word(number.has_value() ? 1 : 0) != 0;
    if (is_known) number = std::bit_cast<double>(word(std::bit_cast<std::uint64_t>(number.value_or(0))));
  }

  void code(std::optional<Duration>& duration) {
    if (word(duration.has_value() ? 1 : 0) != 0) code(duration.emplace(duration.value_or(Duration{})));
  }

  void code(provider::Counts& counts) {
    std::vector<std::pair<std::string, std::uint64_t>> list(counts.begin(), counts.end());
    code(list);
    counts = {list.begin(), list.end()};
  }

  void code(flows::Histogram& histogram) {
    std::vector<std::pair<Duration, std::uint64_t>> list;
    histogram.for_each([&](Duration duration, std::uint64_t times) { list.emplace_back(duration, times); });
    code(list);
    histogram = {};
    for (const auto& [duration, times] : list) histogram.add(duration, times);
  }

  bool reading_ = false;
  Bytes from_;
};

/// Changes with the fields.
constexpr std::uint64_t encoding_version = 2;

}  // namespace

std::vector<std::uint8_t> encode(const flows::HostResult& result) {
  Coder coder;
  std::pair contents(encoding_version, result);
  coder(contents);
  return std::move(coder.written);
}

flows::HostResult decode(Bytes bytes, const flows::Plan& plan) {
  Coder coder(bytes);
  std::uint64_t version = 0;
  coder(version);
  Coder::require(version == encoding_version);
  flows::HostResult result;
  coder(result);
  Coder::require(!coder.has_more() && result.pause_frames.interval > Duration{} && result.cnps.interval > Duration{});
  for (const flows::FlowTally& tally : result.flows)
    Coder::require(tally.flow < plan.flows.size() && tally.pushed.over_time.interval > Duration{} &&
                   tally.fetched.over_time.interval > Duration{} && tally.allowed_rate.interval > Duration{});
  return result;
}

}  // namespace uroce::results

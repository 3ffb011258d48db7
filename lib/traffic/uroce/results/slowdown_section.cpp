#include <fmt/format.h>

#include <uroce/base/text.hpp>

#include "formatting.hpp"
#include "sections.hpp"

namespace uroce::results {
namespace {

using SizeClass = flows::Slowdowns::SizeClass;

/// As in the HPCC paper, sizes are put into bins that each hold as many messages.
constexpr std::uint64_t size_bins = 20;

void add_percentiles(Json& into, const SizeClass& messages) {
  for (const auto& [key, share] : {std::pair{"p50", 0.5}, {"p95", 0.95}, {"p99", 0.99}})
    into[key] = null_unless(messages.ratios.size() != 0, std::round(100 * messages.quantile(share)) / 100);
}

}  // namespace

void add_slowdown(Json& figures, std::optional<std::uint32_t> group, const MergedResults& run) {
  std::map<std::uint32_t, SizeClass> by_size;
  SizeClass all;
  for (const std::optional<flows::HostResult>& host : run.result.hosts) {
    if (!host) continue;
    for (const auto& [key, messages] : host->slowdowns.classes)
      if (key.first == group.value_or(key.first)) by_size[key.second] += messages;
  }
  for (const auto& [size, messages] : by_size) all += messages;
  add_percentiles(figures["slowdown"], all);

  Json bins = Json::array();
  SizeClass bin;
  std::uint64_t passed = 0;
  for (const auto& [size, messages] : by_size) {
    bin += messages;
    const std::uint64_t until = passed + bin.ratios.size();
    if (until == passed || until * size_bins / all.ratios.size() == passed * size_bins / all.ratios.size()) continue;
    bins.push_back({{"up_to_bytes", bin.largest}, {"messages", bin.ratios.size()}});
    add_percentiles(bins.back(), bin);
    passed = until;
    bin = {};
  }
  figures["slowdown_by_size"] = std::move(bins);
}

std::string message_rows(const std::string& run_name, const MergedResults& run) {
  std::string rows;
  for (const FlowEnds& ends : run.flows) {
    if (ends.source == nullptr) continue;
    const flows::Flow& flow = *ends.flow;
    const std::string start =
        fmt::format("{},{},{},{}", csv_text(run_name), csv_text(run.plan.groups[flow.group].name),
                    csv_text(run.plan.hosts[flow.source].name), csv_text(run.plan.destination_name(flow)));
    for (const auto& [operation, size, due, time] : ends.source->log) {
      rows +=
          fmt::format("{},{},{},{:.3f},{:.3f},", start, flows::operation_names.at(static_cast<std::size_t>(operation)),
                      size, microseconds(due), microseconds(time));
      if (!flow.ideal.is_known() || ends.source->path_mtu == 0) {
        rows += ",\r\n";
        continue;
      }
      const double ideal = flow.ideal.nanoseconds_for(size, ends.source->path_mtu) / 1e3;
      rows += fmt::format("{:.3f},{:.3f}\r\n", ideal, std::max(1.0, microseconds(time) / ideal));
    }
  }
  return rows;
}

}  // namespace uroce::results

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/results/formatting.hpp>
#include <uroce/results/text_table.hpp>

#include "views.hpp"

namespace uroce::views {
namespace {

using results::to_text;

constexpr std::size_t busiest_flows_shown = 5;
constexpr std::size_t progress_bar_width = 20;

/// At most so many characters of UTF-8.
std::string clipped(std::string text, std::size_t characters) {
  for (std::size_t byte = 0; byte < text.size(); ++byte)
    if ((text[byte] & 0xC0) != 0x80 && characters-- == 0) text.resize(byte);
  return text;
}

/// The mean over the last tenth of the run so far.
Json recent_goodput(const Json& subject) {
  const Json& series = subject.at("series").at("goodput_gbps");
  // The last interval has only begun, so it counts only if it is all there is.
  const std::size_t end = series.size() > 1 ? series.size() - 1 : series.size();
  const std::size_t count = (end + 9) / 10;
  double sum = 0;
  for (std::size_t bin = end - count; bin < end; ++bin) sum += series[bin].get<double>();
  return count == 0 ? Json() : Json(sum / static_cast<double>(count));
}

std::string progress_of(const Json& summary, Time end) {
  const double elapsed = summary.at("elapsed_us");
  std::string line = clipped(to_text(summary.at("name")), 30);
  if (!line.empty()) line += ": ";
  if (elapsed == 0) return line + "connecting";
  line += results::format_time(elapsed);
  if (end != never) {
    const double length = 1e6 * to_seconds(end);
    const double share = std::min(1.0, elapsed / length);
    line += fmt::format(" of {} [{:<{}}] {:.0f}%", results::format_time(length),
                        std::string(static_cast<std::size_t>(share * progress_bar_width), '#'), progress_bar_width,
                        100 * share);
  }
  if (summary.at("simulated") == true) line += ", simulated";
  return elapsed < summary.at("warmup_us").get<double>() ? line + ", warming up" : line;
}

results::TextTable::Row live_row(std::string label, const Json& subject) {
  return {std::move(label),
          to_text(recent_goodput(subject)),
          to_text(subject.at("latency_us").at("p50")),
          to_text(subject.at("latency_us").at("p99")),
          to_text(subject.at("retransmitted_packets")),
          to_text(subject.at("cnps")),
          to_text(subject.at("pause_frames"))};
}

}  // namespace

std::vector<std::string> live_lines(const Json& summary, Time end, Screen screen) {
  std::vector<std::pair<Json, const Json*>> flows;
  for (const Json& flow : summary.at("flows")) flows.emplace_back(recent_goodput(flow), &flow);
  // Equal flows keep their order, so that they do not swap places at each redraw.
  std::ranges::sort(flows, [](const auto& one, const auto& other) {
    return std::tie(other.first, one.second) < std::tie(one.first, other.second);
  });

  // The figures take about 55 columns, and the labels get the rest.
  const std::size_t label_width = std::max<std::size_t>(screen.columns, 65) - 55;
  results::TextTable table({"", "Gb/s now", "p50 µs", "p99 µs", "Resent", "CNPs", "Pauses"}, 1);
  table.add(live_row(flows.size() == 1 ? "total" : fmt::format("{} flows", flows.size()), summary));
  for (std::size_t rank = 0; rank < std::min(flows.size(), busiest_flows_shown); ++rank) {
    const Json& flow = *flows[rank].second;
    const std::string label = to_text(flow.at("source")) + " > " + to_text(flow.at("destination")) + ' ';
    table.add(live_row(clipped(label + to_text(flow.at("name")), label_width), flow));
  }

  std::vector<std::string> lines;
  table.append_to(lines);
  lines.front() = progress_of(summary, end);  // in place of the empty line before a table
  lines.resize(std::min(lines.size(), screen.rows));
  for (std::string& line : lines) line = clipped(printable(line), screen.columns);
  return lines;
}

}  // namespace uroce::views

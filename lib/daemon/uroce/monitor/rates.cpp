#include "rates.hpp"

#include <fmt/format.h>

#include <uroce/wire/psn.hpp>

namespace uroce::monitor {

Json rates_between(const Json& earlier, const Json& later) {
  const double seconds = later.at("uptime_seconds").get<double>() - earlier.at("uptime_seconds").get<double>();
  Json rates{{"ok", true}, {"seconds", seconds}};
  for (const char* group : {"counters", "link", "services", "drops"})
    for (const auto& [name, value] : later.at(group).items())
      rates[group][name] =
          static_cast<double>(value.get<std::uint64_t>() - number_at(earlier.at(group), name)) / seconds;

  const auto key_of = [](const Json& qp) { return std::pair(number_at(qp, "port"), number_at(qp, "number")); };
  std::map<std::pair<std::uint64_t, std::uint64_t>, const Json*> before;
  for (const Json& qp : earlier.at("qps")) before[key_of(qp)] = &qp;
  std::multimap<double, Json, std::greater<>> busiest;
  for (const Json& qp : later.at("qps")) {
    const auto found = before.find(key_of(qp));
    if (found == before.end() || found->second->at("state") != qp.at("state")) continue;
    const auto rate = [&](const char* psn) {
      return Psn(number_at(qp, psn) - number_at(*found->second, psn)).value() / seconds;
    };
    const auto row = busiest.emplace(rate("expected_psn") + rate("send_psn"), qp);
    row->second["packets_per_second"] = row->first;
  }
  rates["qps"] = Json::array();
  for (const auto& [rate, qp] : busiest) rates["qps"].push_back(qp);
  return rates;
}

std::vector<std::string> top_lines(const Json& status, const Json& rates) {
  constexpr std::size_t busiest_shown = 10;
  const Json& counters = rates.at("counters");
  std::vector<std::string> ports;
  for (const Json& port : status.at("ports"))
    ports.push_back(fmt::format("{} ({})", text_at(port, "link"), port.at("up") == true ? "up" : "down"));
  std::vector<std::string> lines{
      fmt::format("uroced on {}, {} QPs", fmt::join(ports, ", "), number_at(status.at("counts"), "qps")), ""};
  for (const std::string way : {"rx", "tx"})
    lines.push_back(fmt::format("{}  {:>9.3f} Gb/s  {:>12} frames/s", way,
                                counters.at(way + "_bytes").get<double>() * 8 / 1e9,
                                number_at(counters, way + "_packets")));
  lines.emplace_back();
  for (const std::string group : {"counters", "link", "services", "drops"})
    for (const auto& [name, rate] : rates.at(group).items())
      if (rate != 0 && !name.ends_with("x_bytes") && !name.ends_with("x_packets"))
        lines.push_back(
            fmt::format("{:<36}{:>14.1f}/s", (group == "drops" ? "dropped: " : "") + name, rate.get<double>()));

  lines.emplace_back();
  lines.push_back(fmt::format("{:<9} {:<5} {:<24} {:>12}  {}", "QP", "type", "peer", "packets/s", "for"));
  for (std::size_t i = 0; i < std::min(rates.at("qps").size(), busiest_shown); ++i) {
    const Json& qp = rates.at("qps")[i];
    lines.push_back(fmt::format("{:<#9x} {:<5} {:<24} {:>12}  {}", number_at(qp, "number"), text_at(qp, "type"),
                                text_at(qp, "peer"), number_at(qp, "packets_per_second"), purpose_of(qp)));
  }
  if (const Json& drops = status.at("recent_drops"); !drops.empty())
    lines.insert(lines.end(), {"", "last " + text_at(drops.back(), "message")});
  return lines;
}

}  // namespace uroce::monitor

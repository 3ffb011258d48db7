#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <thread>

#include <uroce/base/text.hpp>

#include "commands.hpp"
#include "daemon_client.hpp"
#include "output.hpp"
#include "watch_limit.hpp"

namespace uroce::cli {
namespace {

constexpr std::size_t busiest_shown = 10;

/// What each count gained in a second. A QP's packets are told by its PSNs.
Json rates_between(const Json& earlier, const Json& later) {
  const double seconds = later.at("uptime_seconds").get<double>() - earlier.at("uptime_seconds").get<double>();
  Json rates{{"ok", true}, {"seconds", seconds}};
  for (const char* group : {"counters", "link", "services", "drops"})
    for (const auto& [name, value] : later.at(group).items())
      rates[group][name] =
          static_cast<double>(value.get<std::uint64_t>() - number_at(earlier.at(group), name)) / seconds;

  std::map<std::uint64_t, const Json*> before;
  for (const Json& qp : earlier.at("qps")) before[number_at(qp, "number")] = &qp;
  std::multimap<double, Json, std::greater<>> busiest;
  for (const Json& qp : later.at("qps")) {
    const auto found = before.find(number_at(qp, "number"));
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

std::vector<std::string> screen_of(const Json& status, const Json& rates) {
  const Json& counters = rates.at("counters");
  std::vector<std::string> lines{
      fmt::format("uroced on {} ({}), {} QPs", text_at(status.at("port"), "link"),
                  status.at("port").at("up") == true ? "up" : "down", number_at(status.at("counts"), "qps")),
      ""};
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

int top(const Arguments& arguments) {
  const Duration interval = arguments.parsed("--interval", parse_seconds).value_or(std::chrono::seconds(1));
  if (interval < std::chrono::milliseconds(50)) throw std::invalid_argument("--interval: give at least 0.05");
  WatchLimit limit(arguments);
  for (Json earlier = daemon_status(arguments); !limit.reached();) {
    const auto due = std::chrono::steady_clock::now() + interval;
    while (std::chrono::steady_clock::now() < due && !limit.reached())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Json later = daemon_status(arguments);
    if (later.at("pid") != earlier.at("pid")) earlier = std::exchange(later, daemon_status(arguments));
    const Json rates = rates_between(earlier, later);
    if (arguments.json()) {
      print_line(rates.dump());
      return 0;
    }
    print_line(isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[J" : "");
    for (const std::string& line : screen_of(later, rates)) print_line(printable(line));
    flush_output();
    earlier = std::move(later);
    limit.count(1);
  }
  return 0;
}

}  // namespace

Command top_command() {
  std::vector<Option> options = WatchLimit::options("screens");
  options.push_back({"--interval", "SECONDS", "The time between screens (1). With --json there is one interval"});
  options.push_back(socket_option());
  return {.name = "top", .help = "Watch a running daemon's rates and busiest QPs", .options = options, .run = top};
}

}  // namespace uroce::cli

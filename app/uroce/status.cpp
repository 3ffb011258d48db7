#include <fmt/chrono.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/base/text.hpp>

#include "commands.hpp"
#include "daemon_client.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

constexpr std::size_t qps_shown = 50;
constexpr std::size_t drops_shown = 12;

void say(const std::string& line) { print_line(printable(line)); }

std::string words_of(const Json& list) {
  return list.empty() ? "nobody" : fmt::to_string(fmt::join(list.get<std::vector<std::string>>(), ", "));
}

void print_port(const Json& status) {
  const Json& port = status.at("port");
  say(fmt::format("uroced {}, running for {} s with {}", number_at(status, "pid"), number_at(status, "uptime_seconds"),
                  text_at(status, "config")));
  if (!status.at("reload_error").is_null()) say("  the last reload: " + text_at(status, "reload_error"));
  say(fmt::format("  port      {} is {}: {}, MAC {}, MTU {}", text_at(port, "link"),
                  port.at("up") == true ? "up" : "down", words_of(port.at("addresses")), text_at(port, "mac"),
                  number_at(port, "mtu")));
  for (const Json& lcore : status.at("lcores"))
    say(fmt::format("  lcore     CPU {}: {} QPs, {} frames in, {} out", number_at(lcore, "cpu"),
                    number_at(lcore, "qps"), number_at(lcore, "rx_packets"), number_at(lcore, "tx_packets")));
  for (const char* name : {"listener", "bench"})
    if (const Json& listener = status.at(name); !listener.is_null())
      say(fmt::format("  {:<10}port {}, for {}", name, number_at(listener, "port"), words_of(listener.at("allow"))));
  if (!status.at("metrics_url").is_null()) say("  metrics   " + text_at(status, "metrics_url"));
  say("  events    " + text_at(status, "event_ring"));
  if (status.value("event_ring_error", Json()).is_string()) say("            " + text_at(status, "event_ring_error"));
}

void print_regions(const Json& regions) {
  if (regions.empty()) return;
  print_line(
      fmt::format("\n{:<18} {:>10}  {:<18} {:<10}  {:<20} {}", "Region", "size", "address", "rkey", "access", "in"));
  for (const Json& region : regions) {
    const std::string memory = region.at("hugepages") == true ? "hugepages" : "ordinary pages";
    say(fmt::format("{:<18} {:>10}  {:<#18x} {:<#10x}  {:<20} {}{}", text_at(region, "name"),
                    format_size(number_at(region, "size")), number_at(region, "address"), number_at(region, "rkey"),
                    words_of(region.at("access")), region.at("file").is_null() ? memory : text_at(region, "file"),
                    region.at("broken") == true ? " (FAILED)" : ""));
    if (region.value("error", Json()).is_string()) say("  withdrawn: " + text_at(region, "error"));
  }
}

void print_qps(const Json& qps) {
  if (qps.empty()) return;
  constexpr const char* layout = "{:<9} {:<5} {:<6} {:<24} {:<9} {:>5} {:>13}  {}";
  print_line('\n' + fmt::format(layout, "QP", "type", "state", "peer", "its QP", "MTU", "expected PSN", "for"));
  for (std::size_t i = 0; i < std::min(qps.size(), qps_shown); ++i) {
    const Json& qp = qps[i];
    say(fmt::format(layout, fmt::format("{:#x}", number_at(qp, "number")), text_at(qp, "type"), text_at(qp, "state"),
                    text_at(qp, "peer"),
                    qp.at("peer_qp").is_null() ? "" : fmt::format("{:#x}", number_at(qp, "peer_qp")),
                    number_at(qp, "mtu"), number_at(qp, "expected_psn"), purpose_of(qp)));
  }
  if (qps.size() > qps_shown) print_line(fmt::format("and {} more; --json lists all", qps.size() - qps_shown));
}

void print_counts(const Json& status, std::string_view heading, std::initializer_list<const char*> groups) {
  bool is_first = true;
  for (const char* group : groups)
    for (const auto& [name, value] : status.at(group).items()) {
      if (value == 0) continue;
      if (std::exchange(is_first, false)) print_line(fmt::format("\n{}", heading));
      say(fmt::format("  {:<28}{:>16}", name, value.get<std::uint64_t>()));
    }
}

void print_recent_drops(const Json& drops) {
  if (!drops.empty()) print_line("\nRecent drops");
  for (std::size_t i = drops.size() - std::min(drops.size(), drops_shown); i < drops.size(); ++i)
    say(fmt::format("  {:%T}  {}",
                    fmt::localtime(static_cast<std::time_t>(number_at(drops[i], "time_ns") / 1'000'000'000)),
                    text_at(drops[i], "message")));
}

int show_status(const Arguments& arguments) {
  const Json status = daemon_status(arguments);
  if (arguments.json()) {
    print_line(status.dump());
    return 0;
  }
  print_port(status);
  print_regions(status.at("regions"));
  print_qps(status.at("qps"));
  print_counts(status, "Counters", {"counters", "link", "services"});
  print_counts(status, "Dropped frames", {"drops"});
  print_recent_drops(status.at("recent_drops"));
  return 0;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .help = "Show a running daemon's port, regions, QPs, counters and recent drops",
          .options = {socket_option()},
          .run = show_status};
}

}  // namespace uroce::cli

#include "status_text.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>

namespace uroce::monitor {
namespace {

constexpr std::size_t qps_shown = 50;
constexpr std::size_t drops_shown = 12;

using Lines = std::vector<std::string>;

std::string words_of(const Json& list) {
  return list.empty() ? "nobody" : joined(list.get<std::vector<std::string>>());
}

void add_ports(Lines& lines, const Json& status) {
  for (std::size_t index = 0; const Json& port : status.at("ports")) {
    lines.push_back(fmt::format("  port      {} is {}: {}, MAC {}, MTU {}", text_at(port, "link"),
                                port.at("up") == true ? "up" : "down", words_of(port.at("addresses")),
                                text_at(port, "mac"), number_at(port, "mtu")));
    lines.push_back(port.at("zero_copy") == true ? "  zero-copy send is on"
                                                 : "  zero-copy send is off: " + text_at(port, "zero_copy_obstacle"));
    for (const Json& lcore : status.at("lcores"))
      if (lcore.at("port") == index)
        lines.push_back(fmt::format("  lcore     CPU {}: {} QPs, {} frames in, {} out", number_at(lcore, "cpu"),
                                    number_at(lcore, "qps"), number_at(lcore, "rx_packets"),
                                    number_at(lcore, "tx_packets")));
    ++index;
  }
}

void add_summary(Lines& lines, const Json& status) {
  lines.push_back(fmt::format("uroced {}, running for {} s with {}", number_at(status, "pid"),
                              number_at(status, "uptime_seconds"), text_at(status, "config")));
  if (!status.at("reload_error").is_null()) lines.push_back("  the last reload: " + text_at(status, "reload_error"));
  add_ports(lines, status);
  for (const char* name : {"listener", "bench"})
    if (const Json& listener = status.at(name); !listener.is_null())
      lines.push_back(
          fmt::format("  {:<10}port {}, for {}", name, number_at(listener, "port"), words_of(listener.at("allow"))));
  if (!status.at("metrics_url").is_null()) lines.push_back("  metrics   " + text_at(status, "metrics_url"));
  lines.push_back("  events    " + text_at(status, "event_ring"));
  if (status.value("event_ring_error", Json()).is_string())
    lines.push_back("            " + text_at(status, "event_ring_error"));
}

void add_regions(Lines& lines, const Json& regions) {
  if (regions.empty()) return;
  lines.emplace_back();
  lines.push_back(
      fmt::format("{:<18} {:>10}  {:<18} {:<10}  {:<20} {}", "Region", "size", "address", "rkey", "access", "in"));
  for (const Json& region : regions) {
    std::string memory = region.at("hugepages") == true ? "hugepages" : "ordinary pages";
    if (region.value("dmabuf", Json()).is_string()) memory = "the dma-buf from " + text_at(region, "dmabuf");
    lines.push_back(fmt::format("{:<18} {:>10}  {:<#18x} {:<#10x}  {:<20} {}{}", text_at(region, "name"),
                                format_size(number_at(region, "size")), number_at(region, "address"),
                                number_at(region, "rkey"), words_of(region.at("access")),
                                region.at("file").is_null() ? memory : text_at(region, "file"),
                                region.at("broken") == true ? " (FAILED)" : ""));
    if (region.value("unfinished", false)) lines.emplace_back("  unfinished: a put has failed, or is under way");
    if (region.value("error", Json()).is_string()) lines.push_back("  withdrawn: " + text_at(region, "error"));
  }
}

void add_subsystems(Lines& lines, const Json& subsystems) {
  for (const Json& subsystem : subsystems) {
    lines.insert(lines.end(), {"", fmt::format("NVMe subsystem {}, for {}", text_at(subsystem, "nqn"),
                                               words_of(subsystem.at("allow")))});
    for (const Json& space : subsystem.at("namespaces")) {
      lines.push_back(fmt::format(
          "  namespace {}: {} in {}{}; {}, {}, {}", number_at(space, "id"), format_size(number_at(space, "size")),
          space.at("file").is_null() ? "memory" : text_at(space, "file"),
          space.at("read_only") == true ? ", read-only" : "", counted(number_at(space, "reads"), "read"),
          counted(number_at(space, "writes"), "write"), counted(number_at(space, "errors"), "error")));
      if (!space.at("error").is_null()) lines.push_back("    FAILED: " + text_at(space, "error"));
    }
  }
}

void add_qps(Lines& lines, const Json& qps) {
  if (qps.empty()) return;
  constexpr const char* layout = "{:<9} {:<5} {:<6} {:<24} {:<9} {:>5} {:>13}  {}";
  lines.emplace_back();
  lines.push_back(fmt::format(layout, "QP", "type", "state", "peer", "its QP", "MTU", "expected PSN", "for"));
  for (std::size_t i = 0; i < std::min(qps.size(), qps_shown); ++i) {
    const Json& qp = qps[i];
    lines.push_back(fmt::format(layout, fmt::format("{:#x}", number_at(qp, "number")), text_at(qp, "type"),
                                text_at(qp, "state"), text_at(qp, "peer"),
                                qp.at("peer_qp").is_null() ? "" : fmt::format("{:#x}", number_at(qp, "peer_qp")),
                                number_at(qp, "mtu"), number_at(qp, "expected_psn"), purpose_of(qp)));
  }
  if (qps.size() > qps_shown) lines.push_back(fmt::format("and {} more; --json lists all", qps.size() - qps_shown));
}

void add_counts(Lines& lines, const Json& status, const char* heading, std::initializer_list<const char*> groups) {
  bool is_first = true;
  for (const char* group : groups)
    for (const auto& [name, value] : status.at(group).items()) {
      if (value == 0) continue;
      if (std::exchange(is_first, false)) lines.insert(lines.end(), {"", heading});
      lines.push_back(fmt::format("  {:<28}{:>16}", name, value.get<std::uint64_t>()));
    }
}

void add_recent_drops(Lines& lines, const Json& drops) {
  if (!drops.empty()) lines.insert(lines.end(), {"", "Recent drops"});
  for (std::size_t i = drops.size() - std::min(drops.size(), drops_shown); i < drops.size(); ++i)
    lines.push_back(fmt::format(
        "  {:%T}  {}", fmt::localtime(static_cast<std::time_t>(number_at(drops[i], "time_ns") / 1'000'000'000)),
        text_at(drops[i], "message")));
}

}  // namespace

std::vector<std::string> status_lines(const Json& status) {
  Lines lines;
  add_summary(lines, status);
  add_regions(lines, status.at("regions"));
  add_subsystems(lines, status.value("subsystems", Json::array()));
  add_qps(lines, status.at("qps"));
  add_counts(lines, status, "Counters", {"counters", "link", "services"});
  add_counts(lines, status, "Dropped frames", {"drops"});
  add_recent_drops(lines, status.at("recent_drops"));
  return lines;
}

}  // namespace uroce::monitor

#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <uroce/link/tap_link.hpp>
#include <uroce/results/report.hpp>
#include <uroce/runners/simulated_run.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::test {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

inline scenario::Scenario scenario_from(const std::string& text, const scenario::ReadOptions& options = {}) {
  scenario::Scenario scenario = scenario::parse_scenario(text, "test.toml", options);
  results::check_metrics(scenario);
  return scenario;
}

inline Json report_of(const std::string& text, const runners::SimulatedRun::WrapLink& wrap_link = {}) {
  const scenario::Scenario scenario = scenario_from(text);
  std::vector<Json> runs;
  runs.reserve(scenario.runs.size());
  for (const scenario::Run& run : scenario.runs)
    runs.push_back(results::summarise(run, runners::SimulatedRun(run, wrap_link).run()));
  return results::make_report(scenario, std::move(runs));
}

/// For a scenario that must succeed.
inline Json good_report_of(const std::string& text, const runners::SimulatedRun::WrapLink& wrap_link = {}) {
  Json report = report_of(text, wrap_link);
  EXPECT_EQ(report["error"], nullptr);
  EXPECT_EQ(report["ok"], true);
  return report;
}

/// Shows each RoCE packet that the host sends, except the connection manager's.
inline runners::SimulatedRun::WrapLink watching(fabric::NodeId watched,
                                                const std::function<void(const wire::Packet&, Time)>& see) {
  return [=](fabric::NodeId host, std::unique_ptr<Link> link) -> std::unique_ptr<Link> {
    if (host != watched) return link;
    return std::make_unique<TapLink>(std::move(link), [=](Bytes frame, Direction direction, Time now) {
      wire::Packet packet;
      if (direction == Direction::sent && !wire::parse_frame(frame, packet) && packet.headers.dest_qp != wire::cm_qp)
        see(packet, now);
    });
  };
}

/// Flips a payload byte of the `nth` packet with `least_bytes` or more that the host sends, and repairs its ICRC.
inline runners::SimulatedRun::WrapLink corrupting(fabric::NodeId host, int nth, std::size_t least_bytes = 1024) {
  return watching(host, [=](const wire::Packet& packet, Time) mutable {
    if (packet.payload.size() < least_bytes || --nth != 0) return;
    // The tap shows the link's own buffer, before it is sent.
    const_cast<std::uint8_t&>(packet.payload[5]) ^= 0x10;
    store(const_cast<std::uint8_t*>(packet.covered.data()) + packet.covered.size(), htole32(packet.expected_icrc()));
  });
}

inline double number(const Json& figure) { return figure.get<double>(); }

inline std::vector<std::string> remark_kinds(const Json& run) {
  std::vector<std::string> kinds;
  for (const Json& remark : run["remarks"]) kinds.push_back(remark["kind"]);
  return kinds;
}

}  // namespace uroce::test

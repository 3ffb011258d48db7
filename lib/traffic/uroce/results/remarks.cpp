#include <fmt/format.h>

#include "formatting.hpp"
#include "sections.hpp"

namespace uroce::results {
namespace {

/// A host that has work in this much of its time cannot do more.
constexpr double limiting_busy_share = 0.9;

void remark(Json& remarks, std::string_view kind, const std::string& message) {
  remarks.push_back({{"kind", kind}, {"message", message}});
}

bool is_above(const Json& figure, double bound) { return figure.is_number() && figure.get<double>() > bound; }

void remark_on_hosts(Json& remarks, const Json& summary) {
  std::vector<std::string> limiting;
  for (const Json& host : summary["hosts"])
    if (is_above(host["busy_share"], limiting_busy_share) && !is_above(host["utilisation"], 0.9))
      limiting.push_back(host["name"]);
  if (!limiting.empty())
    remark(
        remarks, "host_limited",
        fmt::format(
            "{} had work over {:.0f}% of the time, so these figures show the limit of a host, and not of the network",
            fmt::join(limiting, ", "), 100 * limiting_busy_share));
}

void remark_on_group(Json& remarks, const Json& figures, const flows::Group& group) {
  if (!figures["goodput_gbps"].is_number()) {
    if (figures["messages"].is_number())
      remark(remarks, "not_measured",
             fmt::format("\"{}\" did not run after the warm-up, so it has no figures", group.name));
    return;
  }
  const double messages = figures["messages"];
  const double flow_count = figures["flow_count"];
  const double achieved = figures["goodput_gbps"].get<double>() * 1e9 / flow_count;
  // Chance, and the messages that are under way at the end, explain a small shortfall.
  const double slack =
      0.02 + (group.load.poisson || !group.load.sizes.is_fixed() ? 6 / std::sqrt(messages / group.load.burst + 1) : 0) +
      2 * flow_count * group.load.burst / (messages + 1);
  if (messages == 0)
    remark(remarks, "no_progress", fmt::format("no message of \"{}\" completed in the measured time", group.name));
  else if (!group.load.is_listed && achieved < group.load.rate * (1 - slack))
    remark(remarks, "rate_not_met",
           fmt::format("\"{}\" reached {:.0f}% of its offered rate, so its latencies are mostly the wait to be sent",
                       group.name, 100 * achieved / group.load.rate));
  if (group.load.is_listed && is_above(figures["unfinished_messages"], 0))
    remark(
        remarks, "count_not_reached",
        fmt::format(
            R"(the run ended before all messages of "{}" had, so the slowest are in no figure; move "duration" from the top of the file into this table)",
            group.name));
  else if ((group.load.count != 0 || group.collective.iterations != 0) && is_above(figures["unfinished_messages"], 0))
    remark(remarks, "count_not_reached", fmt::format("\"{}\" ended before it reached its count", group.name));
}

/// Only messages that complete are counted and timed, so of a few, the slowest may be missing.
void remark_on_short_run(Json& remarks, const Json& figures, const flows::Group& group) {
  const bool is_cut_off = is_above(figures["unfinished_messages"], 0) || group.load.rate > 0;
  if (!is_cut_off || !is_above(figures["messages"], 0) || group.kind == flows::Group::Kind::collective ||
      group.load.is_listed)
    return;
  const double each = figures["messages"].get<double>() / figures["flow_count"].get<double>();
  if (each < 20)
    remark(
        remarks, "too_short",
        fmt::format("\"{}\" completed only {:.3g} message{} a flow, which is too few for steady rates and percentiles; "
                    "lengthen the run",
                    group.name, each, each == 1 ? "" : "s"));
}

/// For a flow that should have gone on to the end, and has been silent for half of the run and ten of its intervals.
void remark_on_standstill(Json& remarks, const Json& figures, const flows::Group& group) {
  if (!is_above(figures["unfinished_messages"], 0) || !is_above(figures["messages"], 19)) return;
  const Json& rates = figures["series"]["goodput_gbps"];
  std::size_t silent = 0;
  for (const Json& rate : rates) silent = is_above(rate, 0) ? 0 : silent + 1;
  if (silent >= 10 && 2 * silent >= rates.size())
    remark(remarks, "stopped",
           fmt::format(
               "\"{}\" delivered nothing in the last {}% of the run; unless it is paused, it is waiting for its ACK "
               "timeout of {:.4g} ms, which \"ack_timeout\" sets",
               group.name, 100 * silent / rates.size(), 1e3 * to_seconds(wire::timeout_of(group.connection.timeout))));
}

/// Nothing reveals the loss of a message's last packets to go-back-N but the ACK timeout.
void remark_on_timeouts(Json& remarks, const Json& figures, const flows::Group& group, const Json& summary) {
  const double elapsed_us = summary["elapsed_us"];
  if (!is_above(figures["timeouts"], 0)) return;
  const double timeout_us = microseconds(wire::timeout_of(group.connection.timeout));
  const double qps =
      group.load.is_listed ? figures["messages"].get<double>() : figures["flow_count"].get<double>() * group.load.qps;
  const double in_turn = std::max(1.0, figures["timeouts"].get<double>() / std::max(qps, 1.0));
  if (in_turn * timeout_us < elapsed_us / 4) return;
  const Json& drops = summary["drops"];
  const bool may_overflow = drops.is_null() || is_above(drops["buffer_full"], 0) || is_above(drops["receiver_full"], 0);
  const bool goes_back = group.connection.recovery == Recovery::go_back_n && group.load.transport != QpType::mrc;
  remark(
      remarks, "waiting_for_timeouts",
      fmt::format(
          R"("{}" spent about {:.0f}% of the run waiting for ACK timeouts of {}; lower "ack_timeout" (8 is 1 ms){}{})",
          group.name, 100 * std::min(1.0, in_turn * timeout_us / elapsed_us), format_time(timeout_us),
          goes_back ? R"(, or set recovery = "selective")" : "",
          goes_back && may_overflow ? R"(, or make its priority lossless with "pfc")" : ""));
}

void remark_on_qps(Json& remarks, std::uint32_t index, const MergedResults& run) {
  std::uint64_t waited = 0;
  std::uint64_t messages = 0;
  for (const FlowEnds& ends : run.flows_of(index)) {
    waited += ends.source != nullptr ? ends.source->waited_for_qp : 0;
    messages += ends.flow->message_count;
  }
  const flows::Group& group = run.plan.groups[index];
  if (100 * waited > messages)
    remark(
        remarks, "waiting_for_qps",
        fmt::format(
            R"({}% of the messages of "{}" found all {} QPs to their host busy, and their times include that wait; raise "qps")",
            100 * waited / std::max<std::uint64_t>(messages, 1), group.name, group.load.qps));
}

bool needs_no_marks(const scenario::Run& run) {
  return std::ranges::all_of(run.plan.flows, [&](const flows::Flow& flow) {
    const auto& own = run.plan.groups[flow.group].connection.congestion;
    const CongestionSettings& used = own ? *own : run.engines[flow.source].congestion;
    return used.enabled() && !used.uses_ecn();
  });
}

}  // namespace

Json remarks_on(const Json& summary, const scenario::Run& run, const MergedResults& merged) {
  Json remarks = Json::array();
  for (const std::string& warning : run.warnings) remark(remarks, "scenario", warning);
  if (is_above(summary["pause_frames"], 0) && summary["ce_marked"] == 0 && !needs_no_marks(run))
    remark(
        remarks, "pauses_without_marks",
        "there were pauses but no ECN marks, so PFC alone held the senders back; unless that is meant, check that the "
        "flows are ECN-capable, and that switches mark before they pause");
  if (run.plan.logs_messages && std::ranges::count(run.plan.groups, flows::Group::Kind::collective,
                                                   &flows::Group::kind) == std::ssize(run.plan.groups))
    remark(remarks, "scenario", "a collective's messages are not logged, so the log of messages is empty");
  remark_on_hosts(remarks, summary);
  if (is_above(summary["elapsed_us"], 0))
    for (std::size_t index = 0; index < run.plan.groups.size(); ++index) {
      for (const auto remark_on : {remark_on_group, remark_on_short_run, remark_on_standstill})
        remark_on(remarks, summary["groups"][index], run.plan.groups[index]);
      remark_on_timeouts(remarks, summary["groups"][index], run.plan.groups[index], summary);
      remark_on_qps(remarks, index, merged);
    }
  for (const Json& fault : summary["faults"])
    if (fault["applied"] == false)
      remark(remarks, "fault_not_applied",
             fmt::format("the fault at packet {} never happened, so it tested nothing", fault["packet"].dump()));
  return remarks;
}

}  // namespace uroce::results

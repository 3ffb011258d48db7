#include "bench_report.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/dpdk/link_spec.hpp>
#include <uroce/results/report.hpp>

namespace uroce::cli {
namespace {

using traffic::BenchOperation;
using traffic::BenchPlan;
using traffic::BenchResult;

/// Four digits and a decimal prefix: "41.25 G".
std::string scaled(double value) {
  std::size_t prefix = 0;
  for (; value >= 999.95 && prefix < 4; ++prefix) value /= 1000;
  return fmt::format("{:.4g} {}", value, std::array{"", "k", "M", "G", "T"}.at(prefix));
}

std::string operation_name(const BenchPlan& plan) {
  if (plan.operation == BenchOperation::atomic) return plan.compare_swap ? "compare-and-swap" : "fetch-and-add";
  if (plan.operation == BenchOperation::read) return "READ";
  return std::string(plan.operation == BenchOperation::write ? "WRITE" : "SEND") +
         (traffic::BenchLayout(plan).immediate ? " with immediate" : "");
}

std::string_view latency_meaning(const BenchPlan& plan) {
  if (plan.is_ping_pong()) return "half the round trip";
  return plan.latency ? "the round trip" : "post to completion, under load";
}

std::string describe_drops(const Counters& counters) {
  std::string list;
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    if (counters.drops[reason] != 0)
      list +=
          fmt::format("{}{} {}", list.empty() ? "" : ", ", counters.drops[reason], name_of(static_cast<Drop>(reason)));
  return list;
}

void print_row(std::string_view label, std::string_view value) { print_line(fmt::format("  {:<14}{}", label, value)); }

void print_counters(const Counters& counters) {
  print_row("retransmitted", counted(counters.retransmitted_packets, "packet"));
  if (counters.rnr_nak_retry_err != 0)
    print_row("RNR NAKs", fmt::format("{}, which cost {:.2f} ms", counters.rnr_nak_retry_err,
                                      static_cast<double>(counters.rnr_wait_ns) / 1e6));
  if (const std::uint64_t received = counters.rp_cnp_handled + counters.rp_cnp_ignored;
      counters.np_cnp_sent + received != 0)
    print_row("CNPs",
              fmt::format("{} sent, {} received, {} obeyed", counters.np_cnp_sent, received, counters.rp_cnp_handled));
  if (counters.tx_pause_frames + counters.rx_pause_frames != 0)
    print_row("pause frames", fmt::format("{} sent, {} received, which cost {:.2f} ms", counters.tx_pause_frames,
                                          counters.rx_pause_frames, static_cast<double>(counters.rx_pause_ns) / 1e6));
  if (const std::string drops = describe_drops(counters); !drops.empty()) print_row("dropped here", drops);
}

}  // namespace

std::string describe_run(const BenchResult& result, bool with_size) {
  const BenchPlan& plan = result.plan;
  return fmt::format("{} {}, {}{}{}{}, MTU {}{}", name_of(plan.transport), operation_name(plan),
                     with_size ? format_size(plan.size) + ", " : "", counted(plan.qps, "QP"), plan.srq ? ", SRQ" : "",
                     plan.bidirectional ? ", both ways" : "", result.path_mtu,
                     result.recovery == Recovery::selective ? ", selective recovery" : "");
}

std::string describe_speed(const BenchResult& result) {
  if (result.plan.latency && result.latency.is_known())
    return fmt::format("{:.2f} µs ({})", result.latency.p50, latency_meaning(result.plan));
  return fmt::format("{}b/s, {}messages/s", scaled(result.goodput_bits_per_second()),
                     scaled(result.messages_per_second()) + (result.messages_per_second() < 999.95 ? "" : " "));
}

std::string describe_progress(const BenchResult& result) {
  if (result.client.completed == 0) return {};
  return fmt::format("{:6.1f} s  {}", to_seconds(result.client.elapsed), describe_speed(result));
}

void print_result(const BenchResult& result) {
  const BenchPlan& plan = result.plan;
  print_line(describe_run(result) + (result.interrupted ? " (interrupted)" : ""));
  if (!plan.latency) print_row("goodput", describe_speed(result));
  print_row("latency", !result.latency.is_known()
                           ? "not known: no message was timed"
                           : fmt::format("p50 {:.2f} µs, p99 {:.2f} µs, p99.9 {:.2f} µs ({})", result.latency.p50,
                                         result.latency.p99, result.latency.p999, latency_meaning(plan)));
  print_row("completed",
            fmt::format("{} in {:.3f} s", counted(result.messages(), "message"), to_seconds(result.client.elapsed)));
  if (const std::optional<std::uint64_t> lost = result.lost_messages(); !plan.is_reliable())
    print_row("lost", lost ? counted(*lost, "message")
                           : "not known: the figures count what was sent; --immediate counts what arrives");
  const char* const checked = result.lost_messages() == 0 ? "every byte" : "every byte of the messages that arrived";
  if (plan.verify) print_row("verified", result.verified() ? checked : "no");
  if (result.counters) print_counters(*result.counters);
}

void print_table_heading(const BenchResult& first) {
  print_line(fmt::format("{}; latency is {}", describe_run(first, false), latency_meaning(first.plan)));
  print_line(fmt::format("{:>10}{:>12}{:>14}{:>12}{:>12}{:>12}", "size", "Gb/s", "messages/s", "p50 µs", "p99 µs",
                         "p99.9 µs"));
}

void print_table_row(const BenchResult& result) {
  const auto time = [&](double value) { return result.latency.is_known() ? fmt::format("{:.2f}", value) : "-"; };
  const char* const verdict = result.verified() ? "  verified" : "  NOT VERIFIED";
  print_line(fmt::format("{:>10}{:>12.3f}{:>14.0f}{:>12}{:>12}{:>12}{}", format_size(result.plan.size),
                         result.goodput_bits_per_second() / 1e9, result.messages_per_second(), time(result.latency.p50),
                         time(result.latency.p99), time(result.latency.p999), result.plan.verify ? verdict : ""));
}

void add_result(JsonObject& object, const std::string& prefix, const BenchResult& result) {
  const BenchPlan& plan = result.plan;
  const auto add = [&](const char* key, decltype(JsonField::value) value) {
    object.push_back({prefix + key, std::move(value)});
  };
  add("operation", std::string(name_of(plan.operation)));
  add("transport", to_lower(name_of(plan.transport)));
  add("size", std::uint64_t{plan.size});
  add("path_mtu", std::uint64_t{result.path_mtu});
  add("qps", std::uint64_t{plan.qps});
  add("depth", std::uint64_t{traffic::BenchLayout(plan).depth});
  add("bidirectional", plan.bidirectional);
  add("recovery", std::string(name_of(result.recovery)));
  add("messages", result.messages());
  add("seconds", to_seconds(result.client.elapsed));
  add("goodput_gbps", result.goodput_bits_per_second() / 1e9);
  add("messages_per_second", result.messages_per_second());
  const traffic::Percentiles& latency = result.latency;
  for (const auto& [key, value] :
       {std::pair{"latency_us/p50", latency.p50}, {"latency_us/p99", latency.p99}, {"latency_us/p999", latency.p999}}) {
    add(key, nullptr);
    if (latency.is_known()) object.back().value = value;
  }
  add("latency_is", std::string(latency_meaning(plan)));
  add("verified", result.verified());
  add("interrupted", result.interrupted);
  add("lost_messages", nullptr);
  if (const auto lost = result.lost_messages()) object.back().value = *lost;
  add("retransmitted_packets", nullptr);
  if (!result.counters) return;
  object.back().value = result.counters->retransmitted_packets;
  add_counters(object, prefix, *result.counters);
}

void add_provenance(JsonObject& object, const Arguments& arguments) {
  const dpdk::LinkSpec link = arguments.parsed("--link", dpdk::LinkSpec::parse).value_or(dpdk::LinkSpec{});
  std::string medium = arguments.has("--verbs") ? "verbs:" + arguments.text("--verbs") : link.to_string();
  // A memory link's name says nothing about its speed.
  if (link.is_memory() && !arguments.has("--verbs")) medium = medium.substr(0, medium.find(':'));
  object.insert(object.end(), {{"medium", medium},
                               {"format_version", std::int64_t{results::format_version}},
                               {"version", results::program_version()},
                               {"machine", results::describe_machine()}});
  for (const std::string name : {"rate", "impair", "congestion", "pfc", "ets", "line-rate", "lcores", "dscp", "atomic",
                                 "immediate", "srq", "verify"})
    if (arguments.has("--" + name)) object.push_back({"options/" + name, arguments.text("--" + name)});
}

void add_counters(JsonObject& object, const std::string& prefix, const Counters& counters) {
  counters.for_each([&](std::string_view name, std::string_view, std::uint64_t value) {
    object.push_back({fmt::format("{}counters/{}", prefix, name), value});
  });
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    object.push_back({fmt::format("{}drops/{}", prefix, name_of(static_cast<Drop>(reason))), counters.drops[reason]});
}

void add_link_losses(JsonObject& object, const LinkLosses& losses) {
  losses.for_each([&](std::string_view name, std::string_view, std::uint64_t value) {
    object.push_back({fmt::format("link/{}", name), value});
  });
}

}  // namespace uroce::cli

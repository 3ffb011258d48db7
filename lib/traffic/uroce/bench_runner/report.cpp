#include "report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/flows/message_layout.hpp>

namespace uroce::bench {
namespace {

/// Four digits and a decimal prefix: "41.25 G".
std::string scaled(double value) {
  std::size_t prefix = 0;
  for (; value >= 999.95 && prefix < 4; ++prefix) value /= 1000;
  return fmt::format("{:.4g} {}", value, std::array{"", "k", "M", "G", "T"}.at(prefix));
}

/// Those that the plan uses, as `name(operation)` gives them.
std::vector<std::string> operations_of(const BenchPlan& plan, const auto& name) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < flows::operation_names.size(); ++index)
    if (plan.load().shares.at(index) > 0) names.emplace_back(name(index));
  return names;
}

std::string describe_operations(const BenchPlan& plan) {
  const flows::Load load = plan.flow_plan().groups.front().load;
  const auto name = [&](std::size_t index) {
    const std::array names{"WRITE", "READ", "SEND", load.compare_swap ? "compare-and-swap" : "fetch-and-add"};
    const bool has_immediate =
        load.ping_pong ? load.immediate : flows::MessageLayout(load).has_immediate(flows::Operation(index));
    return std::string(names.at(index)) + (has_immediate && index % 2 == 0 ? " with immediate" : "");
  };
  return joined(operations_of(plan, name), " and ");
}

std::string describe_sizes(const flows::Sizes& sizes) {
  return (sizes.is_fixed() ? "" : format_size(sizes.points().front().size) + " to ") + format_size(sizes.largest());
}

bool was_timed(const BenchResult& result) { return result.latency_us(0.5) > 0; }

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

std::string labelled(std::string_view label, std::string_view value) {
  return fmt::format("  {:<14}{}\n", label, value);
}

std::string counters_text(const Counters& counters) {
  std::string text;
  text += labelled("retransmitted", counted(counters.retransmitted_packets, "packet"));
  if (counters.rnr_nak_retry_err != 0)
    text += labelled("RNR NAKs", fmt::format("{}, which cost {:.2f} ms", counters.rnr_nak_retry_err,
                                             static_cast<double>(counters.rnr_wait_ns) / 1e6));
  if (const std::uint64_t received = counters.rp_cnp_handled + counters.rp_cnp_ignored;
      counters.np_cnp_sent + received != 0)
    text += labelled("CNPs", fmt::format("{} sent, {} received, {} obeyed", counters.np_cnp_sent, received,
                                         counters.rp_cnp_handled));
  if (counters.tx_pause_frames + counters.rx_pause_frames != 0)
    text += labelled("pause frames",
                     fmt::format("{} sent, {} received, which cost {:.2f} ms", counters.tx_pause_frames,
                                 counters.rx_pause_frames, static_cast<double>(counters.rx_pause_ns) / 1e6));
  if (const std::string drops = describe_drops(counters); !drops.empty()) text += labelled("dropped here", drops);
  return text;
}

}  // namespace

std::string describe_run(const BenchResult& result, bool with_size) {
  const BenchPlan& plan = result.plan;
  if (plan.is_storage())
    return fmt::format(
        "NVMe {}, {}, {} of depth {}, MTU {}",
        joined(operations_of(plan, [](std::size_t index) { return flows::operation_names.at(index); }), " and "),
        describe_sizes(plan.load().sizes), counted(plan.load().qps, "queue"), plan.load().depth, result.path_mtu);
  return fmt::format("{} {}, {}{}{}{}, MTU {}{}", name_of(plan.load().transport), describe_operations(plan),
                     with_size ? describe_sizes(plan.load().sizes) + ", " : "", counted(plan.load().qps, "QP"),
                     plan.load().srq ? ", SRQ" : "", plan.load().both_ways ? ", both ways" : "", result.path_mtu,
                     result.recovery == Recovery::selective ? ", selective recovery" : "");
}

std::string describe_speed(const BenchResult& result) {
  if (result.plan.latency && was_timed(result))
    return fmt::format("{:.2f} µs ({})", result.latency_us(0.5), latency_meaning(result.plan));
  return fmt::format("{}b/s, {}{}", scaled(result.goodput_bits_per_second()),
                     scaled(result.messages_per_second()) + (result.messages_per_second() < 999.95 ? "" : " "),
                     result.plan.is_storage() ? "IOPS" : "messages/s");
}

std::string first_failure(std::span<const BenchResult> sizes) {
  for (const BenchResult& result : sizes)
    if (const std::string failure = result.failure(); !failure.empty())
      return sizes.size() > 1 ? fmt::format("at {}, {}", describe_sizes(result.plan.load().sizes), failure) : failure;
  return {};
}

std::string result_text(const BenchResult& result) {
  const BenchPlan& plan = result.plan;
  std::string text = describe_run(result) + (result.interrupted ? " (interrupted)\n" : "\n");
  if (!plan.latency) text += labelled("goodput", describe_speed(result));
  text += labelled("latency", !was_timed(result) ? "not known: no message was timed"
                                                 : fmt::format("p50 {:.2f} µs, p99 {:.2f} µs, p99.9 {:.2f} µs ({})",
                                                               result.latency_us(0.5), result.latency_us(0.99),
                                                               result.latency_us(0.999), latency_meaning(plan)));
  text += labelled("completed", fmt::format("{} in {:.3f} s", counted(result.messages(), "message"),
                                            to_seconds(result.client.elapsed)));
  if (const std::optional<std::uint64_t> lost = result.lost_messages(); !plan.load().is_reliable())
    text += labelled("lost", lost ? counted(*lost, "message")
                                  : "not known: the figures count what was sent; --immediate counts what arrives");
  const char* const checked = result.lost_messages() == 0 ? "every byte" : "every byte of the messages that arrived";
  if (plan.load().verify) text += labelled("verified", result.verified() ? checked : "no");
  return result.counters ? text + counters_text(*result.counters) : text;
}

std::string table_heading(const BenchResult& first) {
  return fmt::format("{}; latency is {}\n{:>10}{:>12}{:>14}{:>12}{:>12}{:>12}\n", describe_run(first, false),
                     latency_meaning(first.plan), "size", "Gb/s", "messages/s", "p50 µs", "p99 µs", "p99.9 µs");
}

std::string table_row(const BenchResult& result) {
  const auto time = [&](double share) {
    return was_timed(result) ? fmt::format("{:.2f}", result.latency_us(share)) : "-";
  };
  const char* const verdict = result.verified() ? "  verified" : "  NOT VERIFIED";
  return fmt::format("{:>10}{:>12.3f}{:>14.0f}{:>12}{:>12}{:>12}{}\n", describe_sizes(result.plan.load().sizes),
                     result.goodput_bits_per_second() / 1e9, result.messages_per_second(), time(0.5), time(0.99),
                     time(0.999), result.plan.load().verify ? verdict : "");
}

Json result_json(const BenchResult& result) {
  const flows::Load& load = result.plan.load();
  const auto time = [&](double share) { return was_timed(result) ? Json(result.latency_us(share)) : Json(); };
  const auto name = [](std::size_t index) { return flows::operation_names.at(index); };
  const std::optional<std::uint64_t> lost = result.lost_messages();
  Json json{{"operation", joined(operations_of(result.plan, name), ",")},
            {"transport", to_lower(name_of(load.transport))},
            {"size", std::llround(load.sizes.mean())},
            {"path_mtu", result.path_mtu},
            {"qps", load.qps},
            {"depth", load.depth},
            {"bidirectional", load.both_ways},
            {"recovery", name_of(result.recovery)},
            {"messages", result.messages()},
            {"seconds", to_seconds(result.client.elapsed)},
            {"goodput_gbps", result.goodput_bits_per_second() / 1e9},
            {"messages_per_second", result.messages_per_second()},
            {"latency_us", {{"p50", time(0.5)}, {"p99", time(0.99)}, {"p999", time(0.999)}}},
            {"latency_is", latency_meaning(result.plan)},
            {"verified", result.verified()},
            {"interrupted", result.interrupted},
            {"lost_messages", lost ? Json(*lost) : Json()},
            {"retransmitted_packets", result.counters ? Json(result.counters->retransmitted_packets) : Json()}};
  if (result.plan.is_storage()) json["iops"] = result.messages_per_second();
  if (result.counters) json.update(counters_json(*result.counters));
  return json;
}

std::string paths_text(std::span<const ports::PathReport> paths) {
  std::string text;
  for (const ports::PathReport& path : paths)
    text += labelled("path", fmt::format("{}: {}{}", path.name(), counted(path.bytes, "byte"),
                                         path.error.empty() ? "" : ", and it failed"));
  return paths.size() > 1 ? text : "";
}

Json paths_json(std::span<const ports::PathReport> paths) {
  Json json = Json::array();
  for (const ports::PathReport& path : paths)
    json.push_back({{"link", path.port},
                    {"peer", path.peer.to_string()},
                    {"bytes", path.bytes},
                    {"error", path.error.empty() ? Json() : Json(path.error)}});
  return json;
}

Json counters_json(const Counters& counters) {
  Json json;
  counters.for_each(
      [&](std::string_view name, std::string_view, std::uint64_t value) { json["counters"][name] = value; });
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    json["drops"][name_of(static_cast<Drop>(reason))] = counters.drops[reason];
  return json;
}

Json losses_json(const LinkLosses& losses) {
  Json json;
  losses.for_each([&](std::string_view name, std::string_view, std::uint64_t value) { json[name] = value; });
  return json;
}

}  // namespace uroce::bench

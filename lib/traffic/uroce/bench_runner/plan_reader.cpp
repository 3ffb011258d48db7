#include "plan_reader.hpp"

#include <uroce/base/entropy.hpp>
#include <uroce/flows/storage_layout.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/scenario/flow_load_keys.hpp>
#include <uroce/scenario/values.hpp>

namespace uroce::bench {
namespace {

using flows::Load;
using flows::Sizes;

constexpr std::uint32_t largest_swept_size = 8 << 20;

std::uint32_t usual_size(const BenchPlan& plan) {
  if (plan.is_storage()) return 4096;
  if (plan.load().uses_only(flows::Operation::atomic) || plan.latency) return 8;
  if (plan.load().transport != QpType::ud) return 65536;
  return plan.flow.connection.path_mtu != 0 ? plan.flow.connection.path_mtu : 1024;
}

BenchPlan read_plan(const settings::TableReader& table, const flows::Group& connection) {
  BenchPlan plan{.flow = connection, .latency = table.has("latency"), .seed = system_entropy()()};
  scenario::SizeFiles size_files({});
  Load& load = plan.flow.load =
      scenario::read_load(table, plan.flow.kind, size_files, {wire::max_message_bytes, BenchPlan::max_qps});
  load.transport = table.get("transport", settings::parse_any_transport).value_or(QpType::rc);
  load.immediate = table.has("immediate");
  load.srq = table.has("srq");
  load.both_ways = table.has("bidirectional");
  if (table.has("atomic") && !load.uses(flows::Operation::atomic))
    throw std::invalid_argument("-A goes with `bench atomic`");
  const auto atomic = settings::choice({"fetch-add", "compare-swap", "fetch_and_add", "cmp_and_swap"});
  load.compare_swap = table.get("atomic", atomic).value_or(0) % 2 == 1;

  plan.flow.start = table.get("start", scenario::parse_time).value_or(Time{});
  const Duration usual = std::chrono::milliseconds(table.has("all") ? 250 : 2000);
  const Duration length = table.get("duration", parse_seconds).value_or(load.count != 0 ? Duration{} : usual);
  if (length > Duration{}) load.end = plan.flow.start + std::min(length, never - Duration(1) - plan.flow.start);

  settings::read_connection(table, plan.flow.connection);
  plan.flow.source_port = scenario::read_source_port(table, load);
  // A scenario ignores the size of an atomic, and here a wrong one is refused.
  const auto sizes = [](std::string_view text) { return scenario::parse_sizes(text, wire::max_message_bytes); };
  if (!table.has("size_file")) load.sizes = table.get("size", sizes).value_or(Sizes(usual_size(plan)));
  if (!plan.is_storage()) return plan;
  if (load.sizes.is_fixed() && load.sizes.in_steps_of(load.size_step).largest() != load.sizes.largest())
    table.fail("size", "NVMe moves whole blocks; give a multiple of 512");
  load.sizes = load.sizes.in_steps_of(load.size_step);
  plan.flow.target = scenario::read_outside_target(table);
  return plan;
}

BenchPlan completed(BenchPlan plan, const settings::TableReader& table) {
  if (!table.has("depth")) plan.flow.load.depth = plan.latency ? 1 : usual_depth(plan.load());
  if (!table.has("depth") && plan.is_storage())
    plan.flow.load.depth = std::min(plan.load().depth, flows::usual_outside_depth);
  plan.has_usual_depth = !table.has("depth") && !plan.latency;
  plan.validate();
  if (!table.has("ack_timeout")) plan.flow.connection.timeout = plan.usual_timeout();
  read_timeout(table, plan.flow);
  return plan;
}

}  // namespace

settings::TableReader::Keys plan_keys() {
  return scenario::load_keys({"start",         "duration",  "mtu",           "dscp",        "ecn",     "roce_version",
                              "source_port",   "first_psn", "recovery",      "ack_timeout", "retries", "transport",
                              "immediate",     "srq",       "bidirectional", "atomic",      "latency", "all",
                              "give_up_after", "nqn",       "host_nqn",      "namespace"});
}

void read_timeout(const settings::TableReader& table, flows::Group& flow) {
  const std::optional<Duration> timeout = table.get("give_up_after", parse_seconds);
  if (!timeout) return;
  if (table.has("ack_timeout")) table.fail("give_up_after", "it sets the ACK timeout too; give only one of the two");
  if (*timeout < std::chrono::milliseconds(1) || *timeout > std::chrono::hours(1))
    table.fail("give_up_after", "give a time from 1ms to an hour, such as 10s");
  flow.timeout = timeout;
  ConnectOptions& options = flow.connection;
  options.timeout = 1;
  while (wire::timeout_of(options.timeout) * (options.retry_count + 1) < *timeout) ++options.timeout;
}

std::vector<BenchPlan> read_plans(const settings::TableReader& table, const flows::Group& connection) {
  BenchPlan plan = read_plan(table, connection);
  if (!table.has("all")) return {completed(plan, table)};
  if (table.has("size") || table.has("size_file"))
    throw std::invalid_argument("-a runs every size; leave out -s and --size-file");
  if (plan.load().count == 0 && plan.load().end == never)
    throw std::invalid_argument("-a needs an end for each size; give -n, or -D above 0");
  std::vector<BenchPlan> plans;
  const std::uint32_t largest = plan.load().transport == QpType::ud ? wire::max_path_mtu : largest_swept_size;
  for (std::uint32_t size = 2; size <= largest; size *= 2) {
    plan.flow.load.sizes = Sizes(size);
    plans.push_back(completed(plan, table));
  }
  return plans;
}

}  // namespace uroce::bench

#include <fmt/format.h>

#include <mutex>

#include <uroce/base/text.hpp>
#include <uroce/traffic/bench_server.hpp>
#include <uroce/views/views.hpp>

#include "bench_arguments.hpp"
#include "bench_fixed.hpp"
#include "bench_report.hpp"
#include "bench_run.hpp"
#include "commands.hpp"
#include "fixed_arguments.hpp"
#include "peer_process.hpp"
#include "perftest_spellings.hpp"
#include "port_arguments.hpp"
#include "report_file.hpp"
#include "signals.hpp"
#include "verbs_station.hpp"

namespace uroce::cli {
namespace {

using traffic::BenchOperation;
using traffic::BenchPlan;
using traffic::BenchResult;
using traffic::Role;

/// Opens the device that the arguments name, and with `own_peer_port` first starts a server for it.
int with_station(const Arguments& arguments, Role role, std::optional<std::uint16_t> own_peer_port,
                 const std::function<int(Station&)>& use) {
  catch_stop_signals();
  if (arguments.has("--verbs")) return use(*open_verbs_station(arguments, role));
  HostOptions options = host_options(arguments, role);
  // With no delay to cover, a deep queue only keeps each gap open for longer, and pushes early packets out of the
  // cache.
  if (recovery_in(arguments) == Recovery::selective && options.link.is_memory() && !arguments.has("--window") &&
      options.impairment.value_or(Impairment{}).delay == Duration{})
    options.engine.qp_window_bytes = 256 << 10;
  std::optional<PeerProcess> peer;
  if (own_peer_port) {
    if (!options.link.is_memory() || arguments.has("--address") || arguments.has("--gateway"))
      throw std::invalid_argument(
          "name the PEER that runs `uroce bench serve`; with none, leave out --link, --address and --gateway");
    if (options.link.name == dpdk::LinkSpec{}.name) options.link.name = private_link().name;
    peer.emplace(own_peer_options(arguments, options), [&](Host& host) { serve_own_client(host, *own_peer_port); });
  }
  Host host(options);
  NativeStation station(host);
  return use(station);
}

/// Tells of a few dropped frames, and forgets the rest.
void note_drops(Station& station) {
  for (int told = 0; const std::optional<std::string> drop = station.take_drop(); ++told)
    if (told < 3) print_note(*drop);
}

LinkLosses port_losses(Station& station) {
  std::vector<LinkLosses> each(station.lcore_count());
  station.on_each_lcore([&](Station& own, std::size_t lcore) { each[lcore] = own.link_losses(); });
  LinkLosses sum;
  for (const LinkLosses& losses : each) sum += losses;
  return sum;
}

std::vector<BenchResult> run_plans(Station& station, const std::vector<BenchPlan>& plans,
                                   const traffic::BenchTarget& target, bool prints_table, Duration report_every) {
  std::vector<BenchResult> results;
  for (const BenchPlan& plan : plans) {
    if (!results.empty() && plan.transport == QpType::ud && plan.size > results.back().path_mtu) break;
    try {
      results.push_back(run_bench(station, plan, target, report_every));
    } catch (const std::runtime_error&) {
      // Ctrl-C between two sizes still gives those that have run.
      if (stop_requested != 0 && !results.empty()) break;
      station.on_each_lcore([](Station& own, std::size_t) { note_drops(own); });
      throw;
    }
    if (prints_table && results.size() == 1) print_table_heading(results.back());
    if (prints_table) print_table_row(results.back());
    flush_output();
    if (stop_requested != 0) break;
  }
  return results;
}

void add_sizes(JsonObject& object, const std::vector<BenchResult>& results) {
  for (std::size_t i = 0; i < results.size(); ++i) add_result(object, fmt::format("sizes/{}/", i), results[i]);
  // Ctrl-C between two sizes interrupts neither, but the sweep is still partial.
  if (stop_requested != 0) object.push_back({"interrupted", true});
}

/// That of the first size that has one.
std::string failure_of(const std::vector<BenchResult>& results) {
  for (const BenchResult& result : results)
    if (const std::string failure = result.failure(); !failure.empty())
      return results.size() > 1 ? fmt::format("at {}, {}", format_size(result.plan.size), failure) : failure;
  return {};
}

int bench(const Arguments& arguments, BenchOperation operation) {
  const std::vector<BenchPlan> plans = plans_in(arguments, operation);
  const traffic::BenchTarget target = target_in(arguments);
  if (arguments.has("--html") && !arguments.has("--all"))
    throw std::invalid_argument(operation == BenchOperation::atomic
                                    ? "--html plots a sweep of sizes, and an atomic has one size; leave it out"
                                    : "--html plots a sweep of sizes; add -a, in place of any -s");
  const ReportFile page(arguments, "--html");
  if (const auto fixed = fixed_target_in(arguments, plans.front().transport, operation != BenchOperation::send)) {
    if (target.recovery == Recovery::selective)
      throw std::invalid_argument("selective recovery is agreed on when connecting; leave out --recovery or --peer-qp");
    return bench_fixed(arguments, plans.front(), target, *fixed);
  }
  const bool sweeps = arguments.has("--all");
  const Duration report_every = arguments.parsed("--report-every", parse_seconds).value_or(Duration{});
  const auto own_peer_port = arguments.has("PEER") ? std::nullopt : std::optional(target.port);
  return with_station(arguments, Role::client, own_peer_port, [&](Station& station) {
    const std::vector<BenchResult> results =
        run_plans(station, plans, target, sweeps && !arguments.json(), report_every);
    station.finish();
    if (results.back().recovery != target.recovery)
      print_note("the two ends did not agree on selective recovery, which only uroce has, so this run used go-back-N");
    const std::string failure = failure_of(results);
    JsonObject object{{"ok", failure.empty()}};
    if (!failure.empty()) object.push_back({"error", failure});
    add_result(object, "", results.back());
    add_link_losses(object, port_losses(station));
    add_provenance(object, arguments);
    if (sweeps) add_sizes(object, results);
    const bool has_page = page.write([&] { return views::bench_page(json_line(object)); });
    if (arguments.json()) {
      print_json(object);
    } else if (!sweeps) {
      print_result(results.back());
      if (const std::uint64_t missed = port_losses(station).rx_missed; missed != 0)
        print_note(fmt::format("{} frames arrived while the link's receive ring was full", missed));
    }
    if (!failure.empty()) print_note(failure);
    return has_page && failure.empty() ? 0 : 1;
  });
}

/// What a server has done so far, on all its lcores.
struct ServerTotals {
  void add(const traffic::ServedRun& run, bool prints_result) {
    const std::scoped_lock lock(mutex);
    ++runs;
    if (const std::string failure = run.result ? run.result->failure() : run.error; !run.result || !failure.empty()) {
      ++failed_runs;
      print_note(fmt::format("{}: {}", run.client.to_string(), failure));
      return;
    }
    messages += run.result->messages();
    bytes += run.result->messages() * run.result->plan.size;
    if (!prints_result) return;
    lines.push_back(fmt::format("{}: {}: {}{}", run.client.to_string(), describe_run(*run.result),
                                describe_speed(*run.result), run.result->verified() ? ", verified" : ""));
    has_lines = true;
  }

  void add(const Counters& of_lcore) {
    const std::scoped_lock lock(mutex);
    if (!counters) counters.emplace();
    counters->add_lcore(of_lcore);
  }

  void print_lines() {
    const std::scoped_lock lock(mutex);
    has_lines = false;
    for (const std::string& line : std::exchange(lines, {})) print_line(line);
    flush_output();
  }

  std::mutex mutex;
  std::atomic<std::size_t> listening_lcores = 0;
  /// Those that have a client, or have just had one.
  std::atomic<std::size_t> busy_lcores = 0;
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<bool> has_lines = false;
  std::uint64_t failed_runs = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::optional<Counters> counters;
  std::vector<std::string> lines;
};

struct ServeOptions {
  std::uint16_t port = 0;
  std::uint64_t most_runs = 0;
  Duration duration{};
  bool prints_results = false;
};

void serve_on_lcore(Station& station, const ServeOptions& options, ServerTotals& totals) {
  traffic::BenchServer server(station.provider(),
                              {.port = options.port,
                               .max_bytes = memory_for_runs() / station.lcore_count(),
                               .on_run_ended = [&](const auto& run) { totals.add(run, options.prints_results); }});
  Time end = never;
  Time next_drop_note{};
  Time busy_until{};
  bool listening = false;
  bool busy = false;
  const auto step = [&](Time now) {
    if (!listening && server.port() != 0) {
      listening = true;
      if (++totals.listening_lcores == station.lcore_count())
        print_note(fmt::format("serving on {}, port {}", station.addresses(), server.port()));
      if (options.duration > Duration{}) end = now + options.duration;
    }
    if (now >= next_drop_note) {
      note_drops(station);
      next_drop_note = now + std::chrono::seconds(1);
    }
    const Time due = server.step(now);
    // perftest's users give both ends the test's length, and a client with -a connects anew for each size.
    if (server.client_count() != 0) busy_until = now + std::chrono::seconds(1);
    if (std::exchange(busy, now < busy_until) != (now < busy_until)) busy ? ++totals.busy_lcores : --totals.busy_lcores;
    if (now >= end && totals.busy_lcores == 0) stop_requested = 1;
    if (totals.has_lines) totals.print_lines();
    return due;
  };
  station.run(step,
              [&] { return stop_requested != 0 || (totals.runs >= options.most_runs && server.client_count() == 0); });
  if (const std::optional<Counters> counters = station.provider().counters()) totals.add(*counters);
}

int serve_on(Station& station, const Arguments& arguments, const ServeOptions& options) {
  ServerTotals totals;
  station.on_each_lcore([&](Station& own, std::size_t) { serve_on_lcore(own, options, totals); });
  station.finish();

  const bool failed = arguments.has("--runs") && totals.failed_runs != 0;
  if (arguments.json()) {
    JsonObject object{{"ok", !failed},
                      {"runs", totals.runs.load()},
                      {"failed_runs", totals.failed_runs},
                      {"messages", totals.messages},
                      {"bytes", totals.bytes}};
    if (totals.counters) add_counters(object, "", *totals.counters);
    add_link_losses(object, port_losses(station));
    print_json(object);
  }
  return failed ? 1 : 0;
}

int serve(const Arguments& arguments) {
  transport_in(arguments);  // so that nobody waits for a client that cannot come
  const std::uint16_t port = integer_in(arguments, "--port", 1, 65535).value_or(traffic::default_bench_port);
  const std::uint64_t most_runs = integer_in(arguments, "--runs", 1, UINT64_MAX).value_or(UINT64_MAX);
  const Duration duration = arguments.parsed("--duration", parse_seconds).value_or(Duration{});
  return with_station(arguments, Role::server, std::nullopt, [&](Station& station) {
    return serve_on(station, arguments, {port, most_runs, duration, !arguments.json()});
  });
}

std::vector<Option> with_port_options(std::vector<Option> options) {
  std::ranges::move(port_options(), std::back_inserter(options));
  options.push_back({"--verbs", "DEVICE", "Use this RDMA device of the kernel's, such as mlx5_0, in place of a link"});
  std::ranges::move(perftest_options(), std::back_inserter(options));
  return options;
}

std::vector<Option> serve_options() {
  std::vector<Option> options{{"-p,--port", "PORT", "The RDMA-CM port (18515)"},
                              {"--runs", "COUNT", "Exit after this many runs; with status 1 if any failed"},
                              {"-D,--duration", "SECONDS", "Exit after this long, once its clients have finished"}};
  // perftest wants these at both ends. Here the client's plan counts.
  for (Option& option : workload_options())
    if (!option.names.starts_with("--") && std::ranges::count(options, option.names, &Option::names) == 0)
      options.emplace_back(std::move(option)).hidden = true;
  return options;
}

Command client_command(BenchOperation operation, const std::string& help) {
  std::vector<Option> options = with_port_options(workload_options());
  std::ranges::move(fixed_options(), std::back_inserter(options));
  return {
      .name = std::string(name_of(operation)),
      .help = help,
      .options = options,
      .positionals = {{"PEER", "The IP address of `uroce bench serve`. With none, a peer process is started", false}},
      .run = [operation](const Arguments& arguments) { return bench(in_own_words(arguments), operation); }};
}

}  // namespace

Command bench_command() {
  const Command serve_command{.name = "serve",
                              .help = "Serve any number of bench clients, with whatever options they bring",
                              .options = with_port_options(serve_options()),
                              .run = [](const Arguments& arguments) { return serve(in_own_words(arguments)); }};
  return {.name = "bench",
          .help = "Measure bandwidth, message rate or latency",
          .subcommands = {client_command(BenchOperation::write, "RDMA WRITE"),
                          client_command(BenchOperation::read, "RDMA READ"),
                          client_command(BenchOperation::send, "SEND into posted receives"),
                          client_command(BenchOperation::atomic, "Fetch-and-add, or compare-and-swap"), serve_command}};
}

}  // namespace uroce::cli

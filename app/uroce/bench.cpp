#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/bench_runner/memory_target.hpp>
#include <uroce/bench_runner/report.hpp>
#include <uroce/bench_runner/run.hpp>
#include <uroce/bench_runner/serve.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/ports/native_port.hpp>
#include <uroce/ports/peer_process.hpp>
#include <uroce/ports/verbs_port.hpp>
#include <uroce/views/progress_line.hpp>
#include <uroce/views/views.hpp>

#include "bench_arguments.hpp"
#include "commands.hpp"
#include "fixed_arguments.hpp"
#include "output.hpp"
#include "perftest_spellings.hpp"
#include "port_arguments.hpp"
#include "report_file.hpp"

namespace uroce::cli {
namespace {

using bench::BenchPlan;
using bench::BenchResult;

std::uint16_t bench_port_in(const Arguments& arguments) {
  return integer_in(arguments, "--port", 1, 65535).value_or(bench::default_bench_port);
}

/// Opens the client's device. With no PEER, it first starts a server for it.
void with_client_port(const Arguments& arguments, const BenchPlan& plan, const std::function<void(ports::Port&)>& use) {
  catch_stop_signals();
  if (arguments.has("--verbs")) {
    check_verbs_options(arguments, Role::client);
    ports::VerbsPort port(arguments.text("--verbs"));
    use(port);
    return;
  }
  std::vector<HostOptions> options = ports_in(arguments, Role::client);
  std::optional<ports::PeerProcess> peer;
  if (!arguments.has("PEER")) {
    for (HostOptions& port : options) {
      if (!port.link.is_memory() || arguments.has("--address") || arguments.has("--gateway"))
        throw std::invalid_argument(
            "name the PEER that runs `uroce bench serve` or the target; with none, leave out --link, --address and "
            "--gateway");
      if (port.link.name == LinkSpec{}.name) port.link.name = ports::private_link().name;
      check_further_port(port, {options.data(), &port});
    }
    peer.emplace(own_peer_ports(arguments, options), [&](Host& host) {
      ports::NativePort port(host);
      if (plan.is_storage())
        bench::serve_memory_target(host, plan);
      else
        bench::serve(port, {.port = bench_port_in(arguments)});
    });
  }
  Host host(options);
  ports::NativePort port(host);
  if (plan.flow.connection.fixed)
    ports::run_client(host, plan.flow.timeout, [&] { use(port); });
  else
    use(port);
}

/// With no PEER, those of the server that the client starts.
std::vector<IpAddress> server_addresses_in(const Arguments& arguments) {
  std::vector<IpAddress> peers = peers_in(arguments);
  if (!arguments.has("PEER"))
    while (peers.size() < arguments_by_port(arguments).size())
      peers.push_back(memif_addresses(1, peers.size()).at(arguments.has("--ipv6") ? 1 : 0).address);
  if (arguments.has("--ipv6") && std::ranges::any_of(peers, &IpAddress::is_v4))
    throw std::invalid_argument("PEER is an IPv4 address; leave out -6");
  return peers;
}

/// Shows progress if standard error is a terminal. With --report-every, a line for each period takes its place.
bench::BenchRun bench_run_in(const Arguments& arguments) {
  bench::BenchRun run{bench_port_in(arguments)};
  const auto line = [](Duration elapsed, const BenchResult& result) {
    return fmt::format("{:6.1f} s  {}", to_seconds(elapsed), describe_speed(result));
  };
  if (const Duration period = arguments.parsed("--report-every", parse_seconds).value_or(Duration{});
      period > Duration{}) {
    run.interval = std::max<Duration>(period, std::chrono::milliseconds(10));
    run.on_progress = [line, last = bench::Tally{}](const BenchResult& so_far, Time) mutable {
      BenchResult change = so_far;
      change.client.completed -= last.completed;
      change.client.bytes -= last.bytes;
      change.client.elapsed -= last.elapsed;
      last = so_far.client;
      print_note(line(last.elapsed, change));
    };
  } else if (isatty(STDERR_FILENO) != 0) {
    run.interval = views::ProgressLine::interval;
    run.on_progress = [line, shown = std::make_shared<views::ProgressLine>()](const BenchResult& so_far, Time) {
      if (so_far.client.completed != 0) shown->show(line(so_far.client.elapsed, so_far));
    };
  }
  return run;
}

std::vector<BenchResult> run_plans(ports::Port& port, ports::PathSet& paths, const std::vector<BenchPlan>& plans,
                                   const Arguments& arguments) {
  std::vector<BenchResult> results;
  for (const BenchPlan& plan : plans) {
    if (!results.empty() && plan.load().transport == QpType::ud &&
        plan.load().sizes.largest() > results.back().path_mtu)
      break;
    try {
      results.push_back(run_bench(port, paths, plan, bench_run_in(arguments)));
    } catch (const std::runtime_error&) {
      // Ctrl-C between two sizes still gives those that have run.
      if (stop_requested != 0 && !results.empty()) break;
      if (!plan.flow.connection.fixed)
        port.on_each_lcore([](ports::Port& own, std::size_t) { std::ranges::for_each(own.take_drops(), print_note); });
      throw;
    }
    if (plans.size() > 1 && !arguments.json())
      print_text((results.size() == 1 ? table_heading(results.back()) : "") + table_row(results.back()));
    flush_output();
    if (stop_requested != 0) break;
  }
  port.finish();
  return results;
}

/// What else tells two results apart: the medium, the machine, the versions, and options that bear on speed.
Json provenance_of(const Arguments& arguments) {
  std::vector<std::string> links;
  for (const Arguments& port : arguments_by_port(arguments)) {
    const LinkSpec link = port.parsed("--link", LinkSpec::parse).value_or(LinkSpec{});
    // A memory link's name says nothing about its speed.
    links.push_back(link.to_string().substr(0, link.is_memory() ? link.to_string().find(':') : std::string::npos));
  }
  const std::string medium = arguments.has("--verbs") ? "verbs:" + arguments.text("--verbs") : joined(links, "+");
  Json json{{"medium", medium},
            {"format_version", results::format_version},
            {"version", results::program_version()},
            {"machine", results::describe_machine()}};
  for (const std::string name : {"rate", "impair", "congestion", "pfc", "ets", "line-rate", "lcores", "dscp", "atomic",
                                 "immediate", "srq", "verify", "operation", "size-file", "burst", "arrivals", "ecn"})
    if (arguments.has("--" + name)) json["options"][name] = joined(arguments.all("--" + name), "+");
  return json;
}

int run_client(const Arguments& arguments, std::string_view operation) {
  const std::vector<BenchPlan> plans = plans_in(arguments, operation);
  const bool sweeps = arguments.has("--all");
  const std::vector<IpAddress> peers = server_addresses_in(arguments);
  bench_run_in(arguments);  // to check them before a peer is started
  if (arguments.has("--html") && !sweeps)
    throw std::invalid_argument(operation == "atomic"
                                    ? "--html plots a sweep of sizes, and an atomic has one size; leave it out"
                                    : "--html plots a sweep of sizes; add -a, in place of any -s");
  const ReportFile page(arguments, "--html");
  std::vector<BenchResult> results;
  std::vector<ports::PathReport> used_paths;
  LinkLosses losses;
  with_client_port(arguments, plans.front(), [&](ports::Port& port) {
    ports::PathSet paths(port.local_ports(), peers, print_note);
    results = run_plans(port, paths, plans, arguments);
    used_paths = paths.reports();
    losses = port.link_losses();
  });
  if (results.back().recovery != plans.front().flow.connection.recovery)
    print_note("the two ends did not agree on selective recovery, which only uroce has, so this run used go-back-N");

  const std::string failure = first_failure(results);
  Json json{{"ok", failure.empty()}};
  if (!failure.empty()) json["error"] = failure;
  json.update(result_json(results.back()));
  json["link"] = bench::losses_json(losses);
  json["paths"] = bench::paths_json(used_paths);
  json.update(provenance_of(arguments));
  for (std::size_t size = 0; sweeps && size < results.size(); ++size)
    json["sizes"].push_back(result_json(results[size]));
  // Ctrl-C between two sizes interrupts neither, but the sweep is still partial.
  if (sweeps && stop_requested != 0) json["interrupted"] = true;
  const bool has_page = page.write([&] { return views::bench_page(json_text(json)); });
  if (arguments.json()) {
    print_json(json);
  } else if (!sweeps) {
    print_text(result_text(results.back()) + bench::paths_text(used_paths));
    if (losses.rx_missed != 0)
      print_note(fmt::format("{} frames arrived while the link's receive ring was full", losses.rx_missed));
  }
  if (!failure.empty()) print_note(failure);
  return has_page && failure.empty() ? 0 : 1;
}

int serve_on(ports::Port& port, const bench::ServeOptions& options, const Arguments& arguments) {
  const bench::ServerTotals totals = serve(port, options);
  port.finish();
  const bool failed = arguments.has("--runs") && totals.failed_runs != 0;
  Json json{{"ok", !failed},
            {"runs", totals.runs},
            {"failed_runs", totals.failed_runs},
            {"messages", totals.messages},
            {"bytes", totals.bytes}};
  if (totals.counters) json.update(bench::counters_json(*totals.counters));
  json["link"] = bench::losses_json(port.link_losses());
  if (arguments.json()) print_json(json);
  return failed ? 1 : 0;
}

int run_server(const Arguments& arguments) {
  arguments.parsed("--connection",
                   settings::parse_any_transport);  // so that nobody waits for a client that cannot come
  bench::ServeOptions options{.port = bench_port_in(arguments),
                              .most_runs = integer_in(arguments, "--runs", 1, UINT64_MAX).value_or(UINT64_MAX),
                              .duration = arguments.parsed("--duration", parse_seconds).value_or(Duration{}),
                              .on_note = print_note};
  if (!arguments.json())
    options.on_result = [](const IpAddress& client, const BenchResult& result) {
      print_line(fmt::format("{}: {}: {}{}", client.to_string(), describe_run(result), describe_speed(result),
                             result.verified() ? ", verified" : ""));
      flush_output();
    };
  catch_stop_signals();
  if (arguments.has("--verbs")) {
    check_verbs_options(arguments, Role::server);
    ports::VerbsPort port(arguments.text("--verbs"));
    return serve_on(port, options, arguments);
  }
  Host host(ports_in(arguments, Role::server));
  ports::NativePort port(host);
  return serve_on(port, options, arguments);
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

Command client_command(const std::string& operation, const std::string& help) {
  std::vector<Option> options = with_port_options(workload_options());
  std::ranges::move(fixed_options(), std::back_inserter(options));
  return {.name = operation,
          .help = help,
          .options = options,
          .positionals = {{"PEER",
                           "The IP address of `uroce bench serve`, or one for each of its ports, with commas between "
                           "them. With none, a peer process is started",
                           false}},
          .run = [operation](const Arguments& arguments) { return run_client(in_own_words(arguments), operation); }};
}

Command nvme_command() {
  return {
      .name = "nvme",
      .help = "Reads and writes at random places of an NVMe over Fabrics namespace",
      .options = with_port_options(storage_options()),
      .positionals = {{"PEER",
                       "The target's IP address, or one for each of its ports, with commas between them. With none, "
                       "a target in memory is started",
                       false}},
      .run = [](const Arguments& arguments) { return run_client(in_own_words(arguments), "nvme"); }};
}

}  // namespace

Command bench_command() {
  const Command serve_command{.name = "serve",
                              .help = "Serve any number of bench clients, with whatever options they bring",
                              .options = with_port_options(serve_options()),
                              .run = [](const Arguments& arguments) { return run_server(in_own_words(arguments)); }};
  return {
      .name = "bench",
      .help = "Measure bandwidth, message rate or latency",
      .subcommands = {client_command("write", "RDMA WRITE"), client_command("read", "RDMA READ"),
                      client_command("send", "SEND into posted receives"),
                      client_command("atomic", "Fetch-and-add, or compare-and-swap"), nvme_command(), serve_command}};
}

}  // namespace uroce::cli

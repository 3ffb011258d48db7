#include "bench_fixed.hpp"

#include <fmt/format.h>

#include "bench_report.hpp"
#include "fixed_arguments.hpp"
#include "port_arguments.hpp"
#include "progress_line.hpp"
#include "signals.hpp"

namespace uroce::cli {
namespace {

traffic::BenchResult run_fixed(Host& host, traffic::FixedBench& client) {
  ProgressLine progress;
  const auto step = [&](Time now) {
    if (stop_requested != 0) client.interrupt();
    return std::min(client.step(now),
                    progress.update(now, [&] { return client.running() ? describe_progress(client.result()) : ""; }));
  };
  run_client(host, step, [&] { return client.done(); });
  return client.result();
}

}  // namespace

int bench_fixed(const Arguments& arguments, const traffic::BenchPlan& plan, const traffic::BenchTarget& target,
                const traffic::FixedTarget& fixed) {
  for (const char* option : {"--all", "--verbs"})
    if (arguments.has(option)) throw std::invalid_argument(fmt::format("leave out {} with a fixed QP", option));
  catch_stop_signals();
  const HostOptions options = host_options(arguments, traffic::Role::client);
  if (options.cpus.size() > 1) throw std::invalid_argument("--lcores: give one CPU with a fixed QP");
  Host host(options);
  traffic::FixedBench client(host.device(), plan, target, fixed);
  const traffic::BenchResult result = run_fixed(host, client);
  host.end_capture();
  if (!arguments.json()) {
    print_result(result);
    return 0;
  }
  JsonObject object{{"ok", true}};
  add_result(object, "", result);
  add_link_losses(object, host.link().losses());
  add_provenance(object, arguments);
  print_json(object);
  return 0;
}

}  // namespace uroce::cli

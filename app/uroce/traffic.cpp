#include <fmt/format.h>

#include <uroce/testbed/meeting.hpp>
#include <uroce/traffic_jobs/scenario_job.hpp>
#include <uroce/views/views.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"
#include "report_file.hpp"

namespace uroce::cli {
namespace {

struct ReportFiles {
  ReportFile page;
  ReportFile csv;
  ReportFile messages;
};

int write_report(Json report, const ReportFiles& files, bool as_json) {
  const bool has_started =
      std::ranges::any_of(results::runs_in(report), [](const Json* run) { return run->at("elapsed_us") > 0; });
  bool ok = report.at("ok");
  const auto write = [&](const ReportFile& file, const std::function<std::string()>& make_text) {
    if (!has_started && file.has_old_content())
      print_note(file.path().native() + " is left as it was, because no traffic was sent");
    else if (!file.write(make_text))
      ok = false;
  };
  // The files are written first, so that they exist even if standard output is a closed pipe.
  write(files.messages,
        [&] { return fmt::format("{}\r\n{}", results::message_columns, report.value(results::message_rows_key, "")); });
  report.erase(results::message_rows_key);
  write(files.page, [&] { return views::traffic_page(report); });
  write(files.csv, [&] { return views::traffic_csv(report); });
  if (as_json)
    print_json(report);
  else
    for (const std::string& line : results::report_lines(report)) print_line(line);
  // An MPI launcher may kill this process as soon as the other ranks are dismissed.
  flush_output();
  return ok ? 0 : 1;
}

jobs::ScenarioRequest request_in(const Arguments& arguments) {
  jobs::ScenarioRequest request{
      .file = arguments.text("SCENARIO"),
      .options = {arguments.all("--set"), arguments.all("--sweep"), arguments.all("--variant")},
      .files = arguments.files(),
      .on_note = print_note};
  if (arguments.has("--preflight")) request.options.settings.emplace_back("preflight=true");
  if (arguments.has("--messages")) request.options.settings.emplace_back("log_messages=true");
  request.own_device.ports.clear();
  for (const Arguments& port : arguments_by_port(arguments)) {
    scenario::PortSettings& settings = request.own_device.ports.emplace_back();
    for (const std::string_view key : scenario::HostDevice::keys)
      if (const std::string option = fmt::format("--{}", key); port.has(option))
        settings[std::string(key)] = {port.all(option), option};
  }
  request.open_output = [&arguments] {
    return [files = ReportFiles{{arguments, "--html"}, {arguments, "--csv"}, {arguments, "--messages"}},
            &arguments](Json report) { return write_report(std::move(report), files, arguments.json()); };
  };
  return request;
}

int run_traffic(const Arguments& arguments) {
  if (std::ranges::count_if(std::array{"--local", "--mpi", "--host", "--simulate"},
                            [&](auto key) { return arguments.has(key); }) > 1)
    throw std::invalid_argument("give only one of --local, --mpi, --host and --simulate");
  if (arguments.has("--host") != arguments.has("--meet"))
    throw std::invalid_argument("--host and --meet go together, as in --host left --meet 192.0.2.1");
  const jobs::ScenarioRequest request = request_in(arguments);
  if (arguments.has("--host")) return run_scenario_as_host(request, arguments.text("--host"), arguments.text("--meet"));
  const bool is_local = arguments.has("--local");
  if (arguments.has("--mpi") || (testbed::is_launched() && !is_local && !arguments.has("--simulate")))
    return run_scenario_as_rank(request);
  if (const auto& given = request.own_device.ports.front(); !given.empty())
    throw std::invalid_argument(given.begin()->second.origin +
                                " is for a real host; start each with mpirun or --host, or leave it out");
  if (is_local) return run_scenario_locally(request);
  return testbed::is_launched() ? simulate_scenario_as_rank(request) : simulate_scenario(request);
}

}  // namespace

Command traffic_command() {
  std::vector<Option> options{
      {"--set", "KEY=VALUE", "Change a setting of the file, as in flow.size=4k", true},
      {"--sweep", "KEY=A,B,C", "Run once with each of these values", true},
      {"--variant", "NAME", "Run only this variant of the file", true},
      {"--preflight", "", "First show DSCP, ECN and MTU as each pair of hosts receives them"},
      {"--simulate", "", "Simulate even under mpirun or srun, whose ranks then share the runs of a sweep"},
      {"--local", "", "Run in real time, with a process for each host on this machine"},
      {"--mpi", "", "Be the host with this MPI rank. Under mpirun and srun that is the default"},
      {"--host", "NAME", "Be this host, without MPI. Start each of the others too"},
      {"--meet", "ADDRESS[:PORT]",
       "With --host: where the first host's kernel listens for the others, on TCP (18516)"}};
  // The keys of [[host]], for the host that this process is.
  for (Option& option : port_options()) {
    if (option.names == "--lcores") option.help = "A CPU for each of this host's lcores, as in 2,4-6";
    if (std::ranges::count(scenario::HostDevice::keys, option.names.substr(2)) != 0) options.push_back(option);
  }
  options.push_back({"--verbs", "DEVICE", "This host is an RDMA device of the kernel's, such as mlx5_0"});
  options.push_back(file_option("--html", FileUse::output_or_stdout(), "Also write the report as a page with charts"));
  options.push_back(file_option("--csv", FileUse::output_or_stdout(), "Also write a row for each run, table and flow"));
  options.push_back(file_option("--messages", FileUse::output_or_stdout(), "Also write a row of CSV for each message"));
  return {.name = "traffic",
          .help = "Run a scenario on a simulated fabric, on local processes or on real hosts, and report on it",
          .options = options,
          .positionals = {{.name = "SCENARIO",
                           .help = "A TOML file; see docs/traffic/scenarios.md",
                           .file = FileUse::input("the scenario")}},
          .run = run_traffic};
}

}  // namespace uroce::cli

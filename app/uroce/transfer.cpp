#include <fmt/format.h>

#include <uroce/base/output_file.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/base/source_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/flows/copier.hpp>
#include <uroce/flows/host_run.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/ports/native_port.hpp>

#include "bench_arguments.hpp"
#include "commands.hpp"
#include "fixed_arguments.hpp"
#include "output.hpp"
#include "port_arguments.hpp"
#include "progress_line.hpp"

namespace uroce::cli {
namespace {

flows::Copy copy_in(const Arguments& arguments, Opcode opcode) {
  return {.opcode = opcode,
          .region = arguments.parsed("REGION", flows::parse_region_name).value_or(""),
          .offset = arguments.parsed("--offset", parse_size).value_or(0),
          .length = arguments.parsed("--length", parse_size),
          .immediate = integer_in(arguments, "--immediate", 0, UINT32_MAX),
          .flush = arguments.has("--flush")};
}

flows::Plan plan_in(const Arguments& arguments, flows::Copy& copy) {
  flows::Group flow{
      .load = {.rate = arguments.parsed("--rate", parse_rate).value_or(0), .transport = transport_in(arguments)},
      .connection = {.private_data = private_text(copy.region)},
      .copy = &copy};
  settings::read_connection(table_of(arguments, {"mtu", "dscp", "roce_version"}).reader(), flow.connection);
  const bool is_fixed = read_fixed_qp(arguments, true, flow);
  if (is_fixed == arguments.has("REGION"))
    throw std::invalid_argument("name either a REGION, or a fixed QP with --peer-qp, --local-qp and --rkey");
  if (flow.load.transport == QpType::ud || (flow.load.transport == QpType::uc && (!is_fixed || copy.flush)))
    throw std::invalid_argument("-c: use rc, or uc for a fixed UC QP without --flush");
  if (is_fixed && copy.opcode == Opcode::read && !copy.length)
    throw std::invalid_argument("a fixed QP does not tell its region's size; give --length");
  return flows::single_flow_plan(flow, {}, arguments.parsed("PEER", IpAddress::parse).value_or(IpAddress{}),
                                 integer_in(arguments, "--port", 1, 65535).value_or(flows::default_region_port),
                                 system_entropy()());
}

struct Outcome {
  double gigabits_per_second() const {
    return elapsed > Duration{} ? 8 * static_cast<double>(bytes) / static_cast<double>(elapsed.count()) : 0;
  }

  std::uint64_t bytes = 0;
  Duration elapsed{};
  std::uint64_t retransmitted_packets = 0;
};

Outcome run_copy(const Arguments& arguments, const flows::Plan& plan) {
  const HostOptions options = host_options(arguments, Role::client);
  if (options.cpus.size() > 1) throw std::invalid_argument("--lcores: a copy runs on one lcore; give one CPU");
  Host host(options);
  provider::NativeProvider provider(host.device());
  flows::HostRun run(provider, plan, 0);
  const flows::Copy& copy = *plan.groups.front().copy;
  ProgressLine progress;
  Outcome outcome;
  Time start{};
  const auto describe = [&] {
    return fmt::format("{} of {} MiB, {:.2f} Gb/s", outcome.bytes >> 20, copy.length.value_or(0) >> 20,
                       outcome.gigabits_per_second());
  };
  const auto step = [&](Time now) {
    if (stop_requested != 0) throw std::runtime_error(fmt::format("interrupted after {} bytes", outcome.bytes));
    if (run.stage() < flows::HostRun::Stage::running) start = now;
    const Time due = run.step_alone(now);
    outcome = {copy.completed_bytes, now - start};
    return std::min(due, progress.update(now, describe));
  };
  ports::run_client(host, [&] { host.run(step, [&] { return run.stage() == flows::HostRun::Stage::finished; }); });
  if (!plan.groups.front().load.is_reliable()) ports::wait_until_sent(host);
  host.end_capture();
  outcome.retransmitted_packets = host.device().counters().retransmitted_packets;
  return outcome;
}

int report(const Arguments& arguments, const flows::Copy& copy, const Outcome& outcome) {
  const bool is_acknowledged = transport_in(arguments) == QpType::rc;
  const char* const verb = is_acknowledged ? "wrote" : "sent";
  const char* const doubt = is_acknowledged ? "" : "; their arrival is unconfirmed, because UC has no acknowledgements";
  if (arguments.json())
    print_json({{"ok", true},
                {"bytes", outcome.bytes},
                {"seconds", to_seconds(outcome.elapsed)},
                {"goodput_gbps", outcome.gigabits_per_second()},
                {"acknowledged", is_acknowledged},
                {"durable", copy.flush},
                {"retransmitted_packets", outcome.retransmitted_packets}});
  else
    print_line(fmt::format("{} {} bytes in {:.3f} s ({:.2f} Gb/s){}", copy.opcode == Opcode::read ? "read" : verb,
                           outcome.bytes, to_seconds(outcome.elapsed), outcome.gigabits_per_second(),
                           copy.flush ? ", and they are on the peer's disk" : doubt));
  return 0;
}

int put(const Arguments& arguments) {
  catch_stop_signals();
  flows::Copy copy = copy_in(arguments, Opcode::write);
  const flows::Plan plan = plan_in(arguments, copy);
  SourceFile file(arguments.text("FILE"));
  if (copy.immediate && file.size() > wire::max_message_bytes)
    throw std::invalid_argument("with --immediate the file is one message, of at most 2 GiB; split it");
  copy.length = file.size();
  copy.exchange = [&](MutableBytes piece) { file.read(piece); };
  return report(arguments, copy, run_copy(arguments, plan));
}

int get(const Arguments& arguments) {
  catch_stop_signals();
  flows::Copy copy = copy_in(arguments, Opcode::read);
  const flows::Plan plan = plan_in(arguments, copy);
  OutputFile file(arguments.text("FILE"));
  // A pipe that stalls would stall the lcore.
  if (!file.is_regular() && !is_character_file(file.path()))
    throw std::invalid_argument(fmt::format("cannot write {}: name a regular file", printable(file.path().native())));
  copy.exchange = [&](MutableBytes piece) { file.write(piece); };
  const Outcome outcome = run_copy(arguments, plan);
  file.commit();
  return report(arguments, copy, outcome);
}

Command transfer_command(const FileUse& use, Command command) {
  command.positionals = {{.name = "FILE", .help = "The local file", .file = use},
                         {"PEER", "The daemon's IP address"},
                         {"REGION", "The region's name; none with a fixed QP", false}};
  const std::vector<Option> common{{"--offset", "SIZE", "Where in the region to start (0)"},
                                   {"-p,--port", "PORT", "The daemon's RDMA-CM port (7471)"},
                                   {"-m,--mtu", "MTU", "The path MTU (the largest that fits; 1024 for a fixed QP)"},
                                   {"--dscp", "0-63", "The packets' DSCP (0)"},
                                   {"--roce-version", "1|2", "RoCE v1 or v2 (2)"}};
  for (const std::vector<Option>& options : {common, port_options(), fixed_options()})
    std::ranges::copy(options, std::back_inserter(command.options));
  return command;
}

}  // namespace

Command put_command() {
  return transfer_command(
      FileUse::input("the file that is being sent"),
      {.name = "put",
       .help = "Copy a file into a daemon's region",
       .options = {{"--immediate", "VALUE",
                    "Send the file as one WRITE with this, so that the daemon publishes an event"},
                   {"--flush", "", "Fail unless the data is made durable, as it is anyway in a named region's file"},
                   {"--rate", "RATE",
                    "Payload bits a second, as in 10Gbps (no limit on RC; 32,768 packets a second on UC)"},
                   {"-c,--connection", "rc|uc", "A fixed QP's transport (rc)"}},
       .run = put});
}

Command get_command() {
  return transfer_command(FileUse::output(),
                          {.name = "get",
                           .help = "Copy a daemon's region into a file",
                           .options = {{"--length", "SIZE", "How much to copy (the rest of the region)"}},
                           .run = get});
}

}  // namespace uroce::cli

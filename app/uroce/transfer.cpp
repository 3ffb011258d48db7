#include <fmt/format.h>

#include <uroce/base/output_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/traffic/transfer.hpp>

#include "bench_arguments.hpp"
#include "commands.hpp"
#include "fixed_arguments.hpp"
#include "output.hpp"
#include "port_arguments.hpp"
#include "progress_line.hpp"
#include "signals.hpp"
#include "source_file.hpp"

namespace uroce::cli {
namespace {

using traffic::Transfer;
using traffic::TransferPlan;

struct Outcome {
  std::uint64_t bytes = 0;
  Duration elapsed{};
  bool durable = false;
  Counters counters{};

  double gigabits_per_second() const {
    return elapsed > Duration{} ? 8 * static_cast<double>(bytes) / static_cast<double>(elapsed.count()) : 0;
  }
};

TransferPlan transfer_plan_in(const Arguments& arguments, Opcode opcode) {
  const traffic::BenchTarget target = target_in(arguments);
  TransferPlan plan{.opcode = opcode,
                    .transport = transport_in(arguments),
                    .peer = target.peer,
                    .port = arguments.has("--port") ? target.port : traffic::default_region_port,
                    .options = {.path = target.path, .path_mtu = target.path_mtu},
                    .region = arguments.parsed("REGION", traffic::parse_region_name).value_or(""),
                    .offset = arguments.parsed("--offset", parse_size).value_or(0),
                    .length = arguments.parsed("--length", parse_size),
                    .immediate = integer_in(arguments, "--immediate", 0, UINT32_MAX),
                    .flush = arguments.has("--flush"),
                    .rate = arguments.parsed("--rate", parse_rate),
                    .seed = system_entropy()()};
  plan.fixed = fixed_target_in(arguments, plan.transport, true);
  if (plan.fixed.has_value() == arguments.has("REGION"))
    throw std::invalid_argument("name either a REGION, or a fixed QP with --peer-qp, --local-qp and --rkey");
  if (plan.transport == QpType::ud || (plan.transport == QpType::uc && (!plan.fixed || plan.flush)))
    throw std::invalid_argument("-c: use rc, or uc for a fixed UC QP without --flush");
  if (plan.fixed && opcode == Opcode::read && !plan.length)
    throw std::invalid_argument("a fixed QP does not tell its region's size; give --length");
  return plan;
}

/// A UC WRITE completes when the link has taken it, and the link may still hold it, or have dropped it.
void wait_until_sent(Host& host) {
  Link& link = host.device().engine().link(0);
  host.device().wait_until([&] { return !link.reserve(host.device().now()).empty(); }, std::chrono::seconds(1));
  if (const std::uint64_t lost = host.link().losses().tx_discarded; lost != 0)
    throw std::runtime_error(fmt::format(
        "the link dropped {}, and UC sends nothing twice, so data is missing; check the link's MTU, or lower --rate",
        counted(lost, "frame")));
}

Outcome copy(const Arguments& arguments, const TransferPlan& plan, const Transfer::Exchange& exchange) {
  const HostOptions options = host_options(arguments, traffic::Role::client);
  if (options.cpus.size() > 1) throw std::invalid_argument("--lcores: a copy runs on one lcore; give one CPU");
  Host host(options);
  Transfer transfer(host.device(), plan, exchange);
  ProgressLine progress;
  Outcome outcome;
  Time start{};
  const auto describe = [&] {
    return fmt::format("{} of {} MiB, {:.2f} Gb/s", outcome.bytes >> 20, transfer.total_bytes() >> 20,
                       outcome.gigabits_per_second());
  };
  const auto step = [&](Time now) {
    if (stop_requested != 0) throw std::runtime_error(fmt::format("interrupted after {} bytes", outcome.bytes));
    if (!transfer.started()) start = now;
    transfer.step();
    outcome.bytes = transfer.completed_bytes();
    outcome.elapsed = now - start;
    return progress.update(now, describe);
  };
  run_client(host, step, [&] { return transfer.done(); });
  if (plan.transport != QpType::rc) wait_until_sent(host);
  host.end_capture();
  outcome.durable = transfer.durable();
  outcome.counters = host.device().counters();
  return outcome;
}

int report(const Arguments& arguments, std::string_view verb, const Outcome& outcome) {
  const bool is_acknowledged = transport_in(arguments) == QpType::rc;
  if (arguments.json())
    print_json({{"ok", true},
                {"bytes", outcome.bytes},
                {"seconds", to_seconds(outcome.elapsed)},
                {"goodput_gbps", outcome.gigabits_per_second()},
                {"acknowledged", is_acknowledged},
                {"durable", outcome.durable},
                {"retransmitted_packets", outcome.counters.retransmitted_packets}});
  else
    print_line(fmt::format("{} {} bytes in {:.3f} s ({:.2f} Gb/s){}", verb, outcome.bytes, to_seconds(outcome.elapsed),
                           outcome.gigabits_per_second(),
                           outcome.durable   ? ", and they are on the peer's disk"
                           : is_acknowledged ? ""
                                             : "; their arrival is unconfirmed, because UC has no acknowledgements"));
  return 0;
}

int put(const Arguments& arguments) {
  catch_stop_signals();
  TransferPlan plan = transfer_plan_in(arguments, Opcode::write);
  SourceFile file(arguments.text("FILE"));
  plan.length = file.size();
  if (plan.immediate && file.size() > wire::max_message_bytes)
    throw std::invalid_argument("with --immediate the file is one message, of at most 2 GiB; split it");
  const Outcome outcome = copy(arguments, plan, [&](MutableBytes piece) { file.read(piece); });
  return report(arguments, plan.transport == QpType::rc ? "wrote" : "sent", outcome);
}

int get(const Arguments& arguments) {
  catch_stop_signals();
  const TransferPlan plan = transfer_plan_in(arguments, Opcode::read);
  OutputFile file(arguments.text("FILE"));
  // A pipe that stalls would stall the lcore.
  if (!file.is_regular() && !is_character_file(file.path()))
    throw std::invalid_argument(fmt::format("cannot write {}: name a regular file", printable(file.path().native())));
  const Outcome outcome = copy(arguments, plan, [&](MutableBytes piece) { file.write(piece); });
  file.commit();
  return report(arguments, "read", outcome);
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

#include <fmt/format.h>

#include <uroce/base/output_file.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/base/source_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/traffic_jobs/copy_job.hpp>

#include "bench_arguments.hpp"
#include "commands.hpp"
#include "fixed_arguments.hpp"
#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

flows::CopyRequest copy_in(const Arguments& arguments, Opcode opcode) {
  return {.opcode = opcode,
          .region = arguments.parsed("REGION", flows::parse_region_name).value_or(""),
          .offset = arguments.parsed("--offset", parse_size).value_or(0),
          .length = arguments.parsed("--length", parse_size),
          .immediate = integer_in(arguments, "--immediate", 0, UINT32_MAX),
          .flush = arguments.has("--flush")};
}

jobs::CopyJob job_in(const Arguments& arguments, Opcode opcode) {
  const flows::CopyRequest copy = copy_in(arguments, opcode);
  flows::Group flow{
      .load = {.rate = arguments.parsed("--rate", parse_rate).value_or(0), .transport = transport_in(arguments)},
      .connection = {.private_data = private_text(copy.region)}};
  settings::read_connection(table_of(arguments, {"mtu", "dscp", "roce_version"}).reader(), flow.connection);
  const bool is_fixed = read_fixed_qp(arguments, true, flow);
  if (is_fixed == arguments.has("REGION"))
    throw std::invalid_argument("name either a REGION, or a fixed QP with --peer-qp, --local-qp and --rkey");
  if (flow.load.transport == QpType::ud || (flow.load.transport == QpType::uc && (!is_fixed || copy.flush)))
    throw std::invalid_argument("-c: use rc, or uc for a fixed UC QP without --flush");
  if (is_fixed && copy.opcode == Opcode::read && !copy.length)
    throw std::invalid_argument("a fixed QP does not tell its region's size; give --length");
  return {copy, flow, peers_in(arguments),
          static_cast<std::uint16_t>(integer_in(arguments, "--port", 1, 65535).value_or(flows::default_region_port))};
}

int print_copy(const Arguments& arguments, const jobs::CopyResult& result) {
  arguments.json() ? print_json(result.report_json()) : print_text(result.report_text());
  return 0;
}

int put(const Arguments& arguments) {
  catch_stop_signals();
  jobs::CopyJob job = job_in(arguments, Opcode::write);
  flows::CopyRequest& copy = job.request;
  SourceFile file(arguments.text("FILE"));
  if (copy.immediate && file.size() > wire::max_message_bytes)
    throw std::invalid_argument("with --immediate the file is one message, of at most 2 GiB; split it");
  copy.length = file.size();
  copy.exchange = [&](MutableBytes piece) { file.read(piece); };
  return print_copy(arguments, jobs::run_copy(ports_in(arguments, Role::client), job));
}

int get(const Arguments& arguments) {
  catch_stop_signals();
  jobs::CopyJob job = job_in(arguments, Opcode::read);
  OutputFile file(arguments.text("FILE"));
  // A pipe that stalls would stall the lcore.
  if (!file.is_regular() && !is_character_file(file.path()))
    throw std::invalid_argument(fmt::format("cannot write {}: name a regular file", printable(file.path().native())));
  job.request.exchange = [&](MutableBytes piece) { file.write(piece); };
  const jobs::CopyResult outcome = jobs::run_copy(ports_in(arguments, Role::client), job);
  file.commit();
  return print_copy(arguments, outcome);
}

Command transfer_command(const FileUse& use, Command command) {
  command.positionals = {{.name = "FILE", .help = "The local file", .file = use},
                         {"PEER", "The daemon's IP address, or one for each of its ports, with commas between them"},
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

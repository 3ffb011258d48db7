#include <fmt/format.h>

#include <uroce/base/output_file.hpp>
#include <uroce/base/signals.hpp>
#include <uroce/base/source_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/bench_runner/plan_reader.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/monitor/listing.hpp>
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
  const bool reads_all = to_lower(trim(arguments.text("--length"))) == "all";
  return {.opcode = opcode,
          .region = arguments.parsed("REGION", flows::parse_region_name).value_or(""),
          .offset = arguments.parsed("--offset", parse_size).value_or(0),
          .length = reads_all ? std::nullopt : arguments.parsed("--length", parse_size),
          .reads_all = reads_all,
          .is_partial = arguments.has("--offset"),
          .immediate = integer_in(arguments, "--immediate", 0, UINT32_MAX),
          .flush = arguments.has("--flush")};
}

jobs::CopyJob job_for(const Arguments& arguments, const flows::CopyRequest& copy) {
  flows::Group flow{
      .load = {.rate = arguments.parsed("--rate", parse_rate).value_or(0), .transport = transport_in(arguments)},
      .connection = {.private_data = private_text(copy.region)}};
  const settings::OptionTable table = table_of(arguments, {"mtu", "dscp", "roce_version", "retries", "give_up_after"});
  settings::read_connection(table.reader(), flow.connection);
  bench::read_timeout(table.reader(), flow);
  return {copy, flow, peers_in(arguments),
          static_cast<std::uint16_t>(integer_in(arguments, "--port", 1, 65535).value_or(flows::default_region_port))};
}

jobs::CopyJob job_in(const Arguments& arguments, Opcode opcode) {
  jobs::CopyJob job = job_for(arguments, copy_in(arguments, opcode));
  const flows::CopyRequest& copy = job.request;
  flows::Group& flow = job.flow;
  const bool is_fixed = read_fixed_qp(arguments, true, flow);
  if (is_fixed == arguments.has("REGION"))
    throw std::invalid_argument("name either a REGION, or a fixed QP with --peer-qp, --local-qp and --rkey");
  if (flow.load.transport == QpType::ud || (flow.load.transport == QpType::uc && (!is_fixed || copy.flush)))
    throw std::invalid_argument("-c: use rc, or uc for a fixed UC QP without --flush");
  if (is_fixed && copy.opcode == Opcode::read && !copy.length)
    throw std::invalid_argument("a fixed QP does not tell its region's size; give --length");
  return job;
}

int print_copy(const Arguments& arguments, const jobs::CopyResult& result) {
  arguments.json() ? print_json(result.report_json()) : print_text(result.report_text());
  return 0;
}

int put(const Arguments& arguments) {
  catch_stop_signals();
  jobs::CopyJob job = job_in(arguments, Opcode::write);
  const std::vector<HostOptions> ports = ports_in(arguments, Role::client);
  flows::CopyRequest& copy = job.request;
  SourceFile file(arguments.text("FILE"));
  copy.length = file.size();
  copy.exchange = [&](MutableBytes bytes) { return file.read_some(bytes); };
  // One message must have its length before it starts.
  std::optional<std::vector<std::uint8_t>> whole;
  if (copy.immediate && !copy.length) whole = file.read_all(wire::max_message_bytes);
  if (whole) {
    copy.length = whole->size();
    copy.exchange = [&all = *whole](MutableBytes bytes) {
      return std::ranges::copy(all, bytes.begin()).out - bytes.begin();
    };
  }
  if (copy.immediate && copy.length.value_or(UINT64_MAX) > wire::max_message_bytes)
    throw std::invalid_argument("with --immediate the file is one message, of at most 2 GiB; split it");
  return print_copy(arguments, jobs::run_copy(ports, job));
}

int get(const Arguments& arguments) {
  jobs::CopyJob job = job_in(arguments, Opcode::read);
  const std::vector<HostOptions> ports = ports_in(arguments, Role::client);
  const bool to_stdout = arguments.text("FILE") == "-";
  if (to_stdout && arguments.json())
    throw std::invalid_argument("standard output carries the data; leave out --json, or name a file");
  OutputFile file(to_stdout ? "/dev/stdout" : arguments.text("FILE"));
  if (!file.is_regular()) file.descriptor();  // a named pipe waits for its reader here, and not on the lcore
  catch_stop_signals();
  job.request.exchange = [&](MutableBytes bytes) { return file.write_some(bytes); };
  const jobs::CopyResult outcome = jobs::run_copy(ports, job);
  file.commit();
  if (!to_stdout) return print_copy(arguments, outcome);
  const std::string report = outcome.report_text();
  for (const std::string_view line : split(trim(report), '\n')) print_note(line);
  return 0;
}

int list(const Arguments& arguments) {
  catch_stop_signals();
  jobs::CopyJob job = job_for(arguments, {.opcode = Opcode::read, .region = std::string(flows::listing_region)});
  std::string text;
  job.request.exchange = [&](MutableBytes bytes) {
    if (text.append(bytes.begin(), bytes.end()).size() > monitor::max_listing_bytes)
      throw std::runtime_error("the peer's list is too long; check that it is uroced's [listener]");
    return bytes.size();
  };
  jobs::run_copy(ports_in(arguments, Role::client), job);
  const Json listing = monitor::parse_listing(text);
  if (arguments.json())
    print_json(listing);
  else
    for (const std::string& line : monitor::listing_lines(listing)) print_line(printable(line));
  return 0;
}

const Positional peer_positional{"PEER",
                                 "The daemon's IP address, or one for each of its ports, with commas between them"};

std::vector<Option> connection_options() {
  std::vector<Option> options{{"-p,--port", "PORT", "The daemon's RDMA-CM port (7471)"},
                              {"-m,--mtu", "MTU", "The path MTU (the largest that fits; 1024 for a fixed QP)"},
                              {"--dscp", "0-63", "The packets' DSCP (0)"},
                              {"--roce-version", "1|2", "RoCE v1 or v2 (2)"}};
  for (const std::vector<Option>& more : {timeout_options(), port_options()})
    std::ranges::copy(more, std::back_inserter(options));
  return options;
}

Command transfer_command(const FileUse& use, Command command) {
  const char* const stream = use.kind == FileUse::Kind::input ? "input" : "output";
  command.positionals = {
      {.name = "FILE", .help = fmt::format("The local file, or - for standard {}", stream), .file = use},
      peer_positional,
      {"REGION", "The region's name; none with a fixed QP", false}};
  command.options.push_back({"--offset", "SIZE", "Where in the region to start (0)"});
  for (const std::vector<Option>& options : {connection_options(), fixed_options()})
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
                           .options = {{"--length", "SIZE|all", "How much to copy (as far as the last `put` wrote)"}},
                           .run = get});
}

Command ls_command() {
  return {.name = "ls",
          .help = "List the regions and the NVMe namespaces that a daemon lets this address reach",
          .options = connection_options(),
          .positionals = {peer_positional},
          .run = list};
}

}  // namespace uroce::cli

#include "bench_arguments.hpp"

#include <fmt/format.h>

#include <uroce/bench_runner/plan_reader.hpp>
#include <uroce/options/connection_settings.hpp>

#include "fixed_arguments.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {

std::vector<Option> timeout_options() {
  return {
      {"--timeout", "SECONDS", "Give up once the peer has been silent for this long, such as 10 or 500ms (about 2)"},
      {"--retries", "0-7", "How often a packet is sent again before that (7)"}};
}

std::vector<Option> workload_options() {
  std::vector<Option> options{
      {"-s,--size", "SIZE",
       "Bytes in a message, up to 2GiB, or a range such as 4k..1M (64KiB; 8 with --latency; 1024 for UD)"},
      file_option("--size-file", FileUse::input("the size file"), "Draw the sizes from this distribution"),
      {"--size-unit", "SIZE", "The bytes that a size of 1 stands for in that file"},
      {"--operation", "MIX", "Send a mix of operations, such as read:70,write:30"},
      {"-a,--all", "", "Run every size from 2 bytes to 8 MiB"},
      file_option("--html", FileUse::output_or_stdout(), "With -a, also write a page that plots the sizes"),
      {"-m,--mtu", "MTU", "The path MTU: 256 to 4096 (the largest that both ends carry)"},
      {"-q,--qp,--qps", "QPS", "How many QPs (1)"},
      {"-t,--tx-depth,--depth", "DEPTH", "Messages outstanding on each QP (128, or fewer if they are large)"},
      {"-n,--iters,--count", "COUNT", "Messages on each QP"},
      {"-D,--duration", "SECONDS", "How long to run (2, unless -n is given); 0 runs until Ctrl-C"},
      {"-b,--bidirectional", "", "Both ends send, and their figures are added"},
      {"-c,--connection", "rc|uc|ud|xrc|mrc", "The transport (rc)"},
      {"-A,--atomic", "KIND", "fetch-add (the default) or compare-swap"},
      {"-p,--port", "PORT", "The server's RDMA-CM port (18515)"},
      {"-6,--ipv6", "", "With no PEER: use IPv6"},
      {"--latency", "", "Measure latency, with one message in flight"},
      {"--verify", "", "Check every byte of every message"},
      {"--rate", "RATE", "Send payload at this rate, such as 650Mbps"},
      {"--arrivals", "even|poisson", "How messages fall due under --rate (even)"},
      {"--burst", "COUNT", "Under --rate, so many messages fall due together (1)"},
      {"--start", "TIME", "Wait this long after connecting, such as 10ms"},
      {"--report-every", "SECONDS", "Print the speed of each such period on standard error"},
      {"--immediate", "", "Add immediate data to each WRITE or SEND"},
      {"--srq", "", "Receive SENDs through a shared receive queue"},
      {"--dscp", "0-63", "The DSCP of both ends' packets (0)"},
      {"--ecn", "on|off|ect0|ect1|ce", "The packets' ECN field; off also turns congestion control off"},
      {"--source-port", "PORT", "The first QP's UDP source port, from 49152. The others count up from it"},
      {"--first-psn", "PSN", "Each RC QP's first PSN (random)"},
      {"--ack-timeout", "1-31", "The ACK timeout, 4.096 us times 2 to this power (16)"},
      {"--roce-version", "1|2", "RoCE v1 (EtherType 0x8915) or v2 (UDP; the default)"},
      {"--recovery", "go-back-n|selective", "How lost packets are recovered; selective needs uroce at both ends"},
  };
  std::ranges::move(timeout_options(), std::back_inserter(options));
  return options;
}

std::vector<Option> storage_options() {
  std::vector<Option> options{
      {"-s,--size", "SIZE", "Bytes in a command, in whole blocks, or a range such as 4k..1M (4KiB)"},
      {"--operation", "MIX", "read (the default), write, or a mix such as read:70,write:30. Writes destroy the data"},
      {"-q,--qp,--qps", "QUEUES", "How many I/O queues (1)"},
      {"-t,--tx-depth,--depth", "DEPTH", "Commands outstanding on each queue (64, or fewer if they are large)"},
      {"-n,--iters,--count", "COUNT", "Commands on each queue"},
      {"--verify", "", "Read each write back, and compare each read with what was last written or read there"},
      {"--nqn", "NQN", "The subsystem (the only one that discovery finds)"},
      {"--namespace", "ID", "The namespace (the first)"},
      {"--host-nqn", "NQN", "This host's name, for a target that lists its hosts (random)"}};
  constexpr std::string_view shared =
      "--size-file --size-unit -m,--mtu -D,--duration -6,--ipv6 --latency --rate --arrivals "
      "--burst --start --report-every --dscp --ecn --source-port --first-psn --ack-timeout "
      "--roce-version --recovery --timeout --retries";
  std::ranges::copy_if(workload_options(), std::back_inserter(options),
                       [&](const Option& option) { return std::ranges::count(split(shared, ' '), option.names) != 0; });
  return options;
}

settings::OptionTable table_of(const Arguments& arguments, const settings::TableReader::Keys& keys) {
  // Most of these have perftest's names.
  static const std::map<std::string_view, std::string_view> renamed{
      {"qps", "qp"},          {"depth", "tx-depth"},       {"count", "iters"}, {"transport", "connection"},
      {"receive_psn", "psn"}, {"give_up_after", "timeout"}};
  settings::OptionTable table;
  for (const std::string_view key : keys) {
    std::string option = fmt::format("--{}", renamed.contains(key) ? renamed.at(key) : key);
    std::ranges::replace(option, '_', '-');
    table.add(key, option, arguments.has(option) ? std::optional(arguments.text(option)) : std::nullopt);
  }
  return table;
}

std::vector<bench::BenchPlan> plans_in(const Arguments& arguments, std::string_view operation) {
  settings::OptionTable table = table_of(arguments, bench::plan_keys());
  const bool is_storage = operation == "nvme";
  table.add("operation", "--operation", arguments.text("--operation", is_storage ? "read" : std::string(operation)));
  if (arguments.has("--verify")) table.add("verify", "--verify", "true");
  flows::Group flow{.kind = is_storage ? flows::Group::Kind::storage : flows::Group::Kind::flow};
  flow.connection.path.traffic_class = integer_in(arguments, "--tclass", 0, 255).value_or(0);
  if (read_fixed_qp(arguments, operation != "send", flow))
    for (const char* option : {"--all", "--verbs", "--recovery", "--first-psn"})
      if (arguments.has(option) && arguments.text(option) != "go-back-n")
        throw std::invalid_argument(fmt::format("leave out {} with a fixed QP, which agrees on nothing", option));
  return bench::read_plans(table.reader(), flow);
}

QpType transport_in(const Arguments& arguments) {
  return arguments.parsed("--connection", settings::parse_transport).value_or(QpType::rc);
}

}  // namespace uroce::cli

#include "bench_arguments.hpp"

#include <fmt/format.h>

#include <cctype>

#include <uroce/base/text.hpp>
#include <uroce/options/endpoint_settings.hpp>
#include <uroce/settings/parsers.hpp>

#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

using traffic::BenchOperation;
using traffic::BenchPlan;

constexpr std::uint32_t largest_swept_size = 8 << 20;

/// The position of the option's value among `choices`, in any letter case; 0 if it is not given.
std::size_t choice_in(const Arguments& arguments, const std::string& key,
                      const std::vector<std::string_view>& choices) {
  return arguments.parsed(key, settings::choice(choices)).value_or(0);
}

std::uint32_t size_in(const Arguments& arguments, const BenchPlan& plan) {
  const auto parse = [](std::string_view text) {
    return check_range("the size", parse_size(text), 0, wire::max_message_bytes);
  };
  if (const auto size = arguments.parsed("--size", parse)) return *size;
  if (plan.operation == BenchOperation::atomic || plan.latency) return 8;
  if (plan.transport != QpType::ud) return plan.size;
  return arguments.has("--mtu") ? path_mtu_in(arguments) : 1024;
}

}  // namespace

std::vector<Option> workload_options() {
  return {
      {"-s,--size", "SIZE", "Bytes in a message, up to 2GiB (64KiB; 8 with --latency; 1024 for UD)"},
      {"-a,--all", "", "Run every size from 2 bytes to 8 MiB"},
      file_option("--html", FileUse::output_or_stdout(), "With -a, also write a page that plots the sizes"),
      {"-m,--mtu", "MTU", "The path MTU: 256 to 4096 (the largest that both ends carry)"},
      {"-q,--qp", "QPS", "How many QPs (1)"},
      {"-t,--tx-depth", "DEPTH", "Messages outstanding on each QP (128, or fewer if they are large)"},
      {"-n,--iters", "COUNT", "Messages on each QP"},
      {"-D,--duration", "SECONDS", "How long to run (2, unless -n is given); 0 runs until Ctrl-C"},
      {"-b,--bidirectional", "", "Both ends send, and their figures are added"},
      {"-c,--connection", "rc|uc|ud", "The transport (rc)"},
      {"-A,--atomic", "KIND", "fetch-add (the default) or compare-swap"},
      {"-p,--port", "PORT", "The server's RDMA-CM port (18515)"},
      {"-6,--ipv6", "", "With no PEER: use IPv6"},
      {"--latency", "", "Measure latency, with one message in flight"},
      {"--verify", "", "Check every byte of every message"},
      {"--rate", "RATE", "Send payload at this rate, such as 650Mbps"},
      {"--report-every", "SECONDS", "Print the speed of each such period on standard error"},
      {"--immediate", "", "Add immediate data to each WRITE or SEND"},
      {"--srq", "", "Receive SENDs through a shared receive queue"},
      {"--dscp", "0-63", "The DSCP of both ends' packets (0)"},
      {"--roce-version", "1|2", "RoCE v1 (EtherType 0x8915) or v2 (UDP; the default)"},
      {"--recovery", "go-back-n|selective", "How lost packets are recovered; selective needs uroce at both ends"},
  };
}

std::vector<BenchPlan> plans_in(const Arguments& arguments, BenchOperation operation) {
  if (recovery_in(arguments) == Recovery::selective && transport_in(arguments) != QpType::rc)
    throw std::invalid_argument("only RC recovers lost packets; leave out --recovery or -c");
  const bool sweeps = arguments.has("--all");
  if (sweeps && arguments.has("--size")) throw std::invalid_argument("-a runs every size; leave out -s");
  if (arguments.has("--atomic") && operation != BenchOperation::atomic)
    throw std::invalid_argument("-A goes with `bench atomic`");
  const Duration usual = std::chrono::milliseconds(sweeps ? 250 : 2000);

  BenchPlan plan{
      .operation = operation,
      .transport = transport_in(arguments),
      .qps = static_cast<std::uint32_t>(integer_in(arguments, "--qp", 1, BenchPlan::max_qps).value_or(1)),
      .depth = static_cast<std::uint32_t>(integer_in(arguments, "--tx-depth", 1, BenchPlan::max_depth).value_or(0)),
      .count = integer_in(arguments, "--iters", 1, std::uint64_t{1} << 48).value_or(0),
      .duration = arguments.parsed("--duration", parse_seconds).value_or(arguments.has("--iters") ? Duration{} : usual),
      .rate = arguments.parsed("--rate", parse_rate).value_or(0),
      .bidirectional = arguments.has("--bidirectional"),
      .latency = arguments.has("--latency"),
      .verify = arguments.has("--verify"),
      .immediate = arguments.has("--immediate"),
      .srq = arguments.has("--srq"),
      .compare_swap =
          choice_in(arguments, "--atomic", {"fetch-add", "compare-swap", "fetch_and_add", "cmp_and_swap"}) % 2 == 1,
      .seed = system_entropy()()};
  if (sweeps && plan.count == 0 && plan.duration == Duration{})
    throw std::invalid_argument("-a needs an end for each size; give -n, or -D above 0");

  std::vector<BenchPlan> plans;
  const std::uint32_t largest = plan.transport == QpType::ud ? wire::max_path_mtu : largest_swept_size;
  for (plan.size = sweeps ? 2 : size_in(arguments, plan); plans.empty() || (sweeps && plan.size <= largest);
       plan.size *= 2) {
    plan.validate();
    plans.push_back(plan);
  }
  return plans;
}

std::uint32_t path_mtu_in(const Arguments& arguments) {
  return arguments.parsed("--mtu", settings::parse_path_mtu).value_or(0);
}

RoceVersion roce_version_in(const Arguments& arguments) {
  return arguments.parsed("--roce-version", settings::parse_roce_version).value_or(RoceVersion::v2);
}

Recovery recovery_in(const Arguments& arguments) {
  return arguments.parsed("--recovery", settings::parse_recovery).value_or(Recovery::go_back_n);
}

QpType transport_in(const Arguments& arguments) {
  const std::string name = to_lower(trim(arguments.text("--connection")));
  if (std::ranges::count(std::array{"dc", "xrc", "srd", "raweth"}, name) != 0)
    throw std::invalid_argument(fmt::format("--connection: {} is not supported here; the transports are rc, uc and ud",
                                            arguments.text("--connection")));
  return std::array{QpType::rc, QpType::uc, QpType::ud}.at(choice_in(arguments, "--connection", {"rc", "uc", "ud"}));
}

traffic::BenchTarget target_in(const Arguments& arguments) {
  const IpAddress own_peer = IpAddress::parse(arguments.has("--ipv6") ? "2001:db8::1" : "192.0.2.1");
  const traffic::BenchTarget target{
      .peer = arguments.parsed("PEER", IpAddress::parse).value_or(own_peer),
      .port =
          static_cast<std::uint16_t>(integer_in(arguments, "--port", 1, 65535).value_or(traffic::default_bench_port)),
      .path = {.version = roce_version_in(arguments),
               .traffic_class =
                   static_cast<std::uint8_t>(integer_in(arguments, "--tclass", 0, 255)
                                                 .value_or(integer_in(arguments, "--dscp", 0, 63).value_or(0) << 2))},
      .path_mtu = path_mtu_in(arguments),
      .recovery = recovery_in(arguments)};
  if (arguments.has("--ipv6") && target.peer.is_v4())
    throw std::invalid_argument("PEER is an IPv4 address; leave out -6");
  return target;
}

Duration parse_seconds(std::string_view text) {
  text = trim(text);
  const bool is_plain = !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  return parse_duration(std::string(text) + (is_plain ? "s" : ""));
}

}  // namespace uroce::cli

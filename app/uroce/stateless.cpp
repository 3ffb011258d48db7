#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/settings/parsers.hpp>
#include <uroce/traffic_jobs/stateless_job.hpp>

#include "bench_arguments.hpp"
#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

std::vector<Option> with_stateless_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--rate", "RATE", "Send payload at this rate, such as 650Mbps"},
                  {"--pps", "FRAMES", "Send this many frames a second"},
                  {"--peer-mac", "MAC", "The next hop's MAC address. Without it, ARP or neighbour discovery is asked"},
                  {"--dscp", "0-63", "The packets' DSCP"},
                  {"--peer-qp", "QP", "The first destination QP. Others count up from it"},
                  {"--local-qp", "QP", "A datagram's source QP"},
                  {"--psn", "PSN", "Each QP's first PSN"},
                  {"--rkey", "KEY", "The R_Key"},
                  {"--remote-address", "ADDRESS", "The first address in the peer's memory"},
                  {"--qkey", "KEY", "A datagram's Q_Key"}});
  std::ranges::move(port_options(), std::back_inserter(options));
  return options;
}

std::optional<std::uint32_t> field_in(const Arguments& arguments, const std::string& key, std::uint32_t most) {
  return integer_in(arguments, key, 0, most);
}

stateless::Schedule schedule_in(const Arguments& arguments, Duration usual) {
  if (arguments.has("--rate") && arguments.has("--pps")) throw std::invalid_argument("give --rate or --pps, not both");
  const Duration duration = arguments.parsed("--duration", parse_seconds).value_or(usual);
  return {.payload_bits_per_second = arguments.parsed("--rate", parse_rate).value_or(0),
          .frames_per_second = static_cast<double>(integer_in(arguments, "--pps", 1, 1'000'000'000).value_or(0)),
          .duration = duration == Duration{} ? Duration::max() : duration};
}

int run_stateless(const Arguments& arguments, const std::function<void(jobs::StatelessJob&)>& send) {
  const IpAddress peer = arguments.parsed("PEER", IpAddress::parse).value_or(IpAddress{});
  if (arguments.all("--link").size() > 1) throw std::invalid_argument("--link: this sends from one port; give one");
  const HostOptions options = ports_in(arguments, Role::client).front();
  if (options.cpus.size() > 1) throw std::invalid_argument("--lcores: this sends from one lcore; give one CPU");
  catch_stop_signals();
  jobs::StatelessJob job(options, peer, arguments.parsed("--peer-mac", MacAddress::parse));
  send(job);
  std::ranges::for_each(job.warnings(), print_note);
  arguments.json() ? print_json(job.report_json()) : print_line(job.report_line());
  return 0;
}

stateless::MessagePlan messages_in(const Arguments& arguments) {
  const std::size_t chosen = arguments.parsed("OPERATION", settings::choice({"write", "send", "read"})).value_or(0);
  const std::uint8_t operation =
      std::array{wire::op::write_only, wire::op::send_only, wire::op::read_request}.at(chosen);
  const QpType type = transport_in(arguments);
  const stateless::MessagePlan plan{
      .first = {.opcode = wire::opcode_in(service_of(type), operation),
                .ack_request = type == QpType::rc,
                .dest_qp = field_in(arguments, "--peer-qp", wire::multicast_qp).value_or(0x100),
                .psn = Psn(field_in(arguments, "--psn", 0xFFFFFF).value_or(0)),
                .address = integer_in(arguments, "--remote-address", 0, UINT64_MAX).value_or(0),
                .rkey = field_in(arguments, "--rkey", UINT32_MAX).value_or(0),
                .qkey = field_in(arguments, "--qkey", UINT32_MAX).value_or(wire::rdma_cm_qkey),
                .source_qp = field_in(arguments, "--local-qp", 0xFF0000).value_or(0x100)},
      .size = static_cast<std::uint32_t>(
          arguments.parsed("--size", settings::size(0, wire::max_message_bytes)).value_or(1024)),
      .path_mtu = arguments.parsed("--mtu", settings::parse_path_mtu).value_or(1024),
      .qps = static_cast<std::uint32_t>(integer_in(arguments, "--qp", 1, 65536).value_or(1)),
      .count = integer_in(arguments, "--iters", 1, std::uint64_t{1} << 48).value_or(0),
      .source_port = integer_in(arguments, "--source-port", 49152, 65535)};
  if (plan.first.info().operation == wire::Operation::unknown)
    throw std::invalid_argument(fmt::format("{} has no such operation; leave out -c", name_of(type)));
  if (type == QpType::ud && plan.size > plan.path_mtu)
    throw std::invalid_argument("a UD message is one packet; give a size (-s) up to the path MTU (-m)");
  if (plan.first.dest_qp + plan.qps - 1 > wire::multicast_qp)
    throw std::invalid_argument("the last QP's number would not fit in 24 bits; lower --peer-qp or -q");
  if (arguments.has("--rate") && (plan.size == 0 || !plan.first.info().has_payload))
    throw std::invalid_argument("--rate counts payload, and these frames have none; give --pps");
  return plan;
}

int emit(const Arguments& arguments) {
  stateless::MessagePlan plan = messages_in(arguments);
  const auto schedule = schedule_in(arguments, std::chrono::seconds(plan.count == 0 ? 2 : 0));
  plan.path.traffic_class =
      (field_in(arguments, "--dscp", 63).value_or(0) << 2) | field_in(arguments, "--ecn", 3).value_or(0);
  plan.path.version = arguments.parsed("--roce-version", settings::parse_roce_version).value_or(RoceVersion::v2);
  return run_stateless(arguments, [&](jobs::StatelessJob& job) { job.emit(plan, schedule); });
}

double parse_speed(std::string_view text) {
  if (to_lower(trim(text)) == "max") return 0;
  const std::vector<std::string_view> parts = split(text, '/');
  const auto number = settings::integer(1, 1'000'000);
  return static_cast<double>(number(parts.front())) / (parts.size() == 2 ? static_cast<double>(number(parts[1])) : 1);
}

int replay(const Arguments& arguments) {
  stateless::ReplayPlan plan{.file = arguments.text("FILE"),
                             .sender = arguments.parsed("--from", IpAddress::parse),
                             .first_qp = field_in(arguments, "--peer-qp", wire::multicast_qp),
                             .source_qp = field_in(arguments, "--local-qp", wire::multicast_qp),
                             .first_address = integer_in(arguments, "--remote-address", 0, UINT64_MAX),
                             .rkey = field_in(arguments, "--rkey", UINT32_MAX),
                             .qkey = field_in(arguments, "--qkey", UINT32_MAX),
                             .dscp = field_in(arguments, "--dscp", 63),
                             .speed = arguments.parsed("--speed", parse_speed).value_or(1),
                             .passes = integer_in(arguments, "--loop", 0, std::uint64_t{1} << 48).value_or(1)};
  if (const auto psn = field_in(arguments, "--psn", 0xFFFFFF)) plan.first_psn = Psn(*psn);
  const stateless::Schedule schedule = schedule_in(arguments, {});
  return run_stateless(arguments, [&](jobs::StatelessJob& job) { job.replay(plan, schedule); });
}

}  // namespace

Command emit_command() {
  return {.name = "emit",
          .help = "Send valid RoCE frames at a set rate, with no connection",
          .options = with_stateless_options({
              {"-s,--size", "SIZE", "Bytes in a message (1024)"},
              {"-m,--mtu", "MTU", "The path MTU: 256 to 4096 (1024)"},
              {"-q,--qp", "QPS", "How many QPs take turns (1)"},
              {"-c,--connection", "rc|uc|ud", "The transport (rc)"},
              {"-n,--iters", "COUNT", "Messages on each QP"},
              {"-D,--duration", "SECONDS", "How long to run (2, unless -n is given); 0 runs until Ctrl-C"},
              {"--ecn", "0-3", "The ECN bits: 2 is capable, and 3 is marked (0)"},
              {"--source-port", "PORT", "The first QP's UDP source port, from 49152. Others count up from it"},
              {"--roce-version", "1|2", "RoCE v1 (EtherType 0x8915) or v2 (UDP; the default)"},
          }),
          .positionals = {{"OPERATION", "write, send or read"}, {"PEER", "The destination's IP address"}},
          .run = emit};
}

Command replay_command() {
  return {.name = "replay",
          .help = "Send one host's frames from a capture again, with new addresses, QPs and ICRCs",
          .options = with_stateless_options({
              {"--from", "ADDRESS", "Whose frames (the sender of the first request)"},
              {"--speed", "FACTOR", "10, 1/10 or max, against the captured times (1)"},
              {"--loop", "COUNT", "How many times, with PSNs going on (1); 0 runs until -D or Ctrl-C"},
              {"-D,--duration", "SECONDS", "Stop after this long"},
          }),
          .positionals = {{.name = "FILE",
                           .help = "A pcap or pcapng file",
                           .file = FileUse::input("the capture that is being replayed")},
                          {"PEER", "The new destination's IP address"}},
          .run = replay};
}

}  // namespace uroce::cli

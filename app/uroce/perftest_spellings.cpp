#include "perftest_spellings.hpp"

#include <fmt/format.h>

#include <charconv>
#include <span>

#include <uroce/settings/parsers.hpp>

#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

/// Options of perftest that `bench` has no counterpart for, and why.
struct ForeignOptions {
  /// With spaces between them. One that takes a value ends in "=".
  std::string_view names;
  std::string_view reason;
};

/// These ask for what `bench` does anyway, or only tune how perftest goes about the same test.
constexpr auto without_effect = std::to_array<ForeignOptions>({
    {"-F,--CPU-freq --report_gbits -R,--rdma_cm -z,--comm_rdma_cm -x,--gid-index= -N,--noPeak --dont_xchg_versions "
     "--use_old_post_send",
     ""},
    {"-l,--post_list= --recv_post_list= -Q,--cq-mod=",
     "bench posts and signals in batches of a quarter of -t, up to 32"},
    {"-I,--inline_size=", "bench sends up to 64 bytes inline with --latency, and nothing otherwise"},
    {"-r,--rx-depth=", "bench keeps enough receives posted for -t"},
    {"-o,--outs=", "-t limits the READs and atomics that are outstanding"},
    {"-f,--margin= --perform_warm_up", R"(bench measures the whole run; a scenario has a "warmup")"},
    {"--use_hugepages", "a uroce port uses hugepages while some are free"},
    {"--mr_per_qp", "each end has one region"},
    {"--rate_limit_type= --burst_size= --typical_pkt_size=", "bench paces each message in software"},
    {"--cpu_util", "bench does not measure that; `uroce traffic` reports cpu_seconds"},
    {"--report-both", "the two directions are added up"},
    {"-C,--report-cycles -H,--report-histogram -U,--report-unsorted",
     "latency is given as percentiles, in microseconds"},
    {"--wait_destroy=", "bench closes its QPs as the run ends"},
});

/// Going on without these would measure something other than what was asked for.
constexpr auto unsupported = std::to_array<ForeignOptions>({
    {"--use_cuda= --use_cuda_bus_id= --use_cuda_dmabuf --use_rocm= --use_neuron= --use_hl= --use_mlu= --mmap= "
     "--mmap-offset= --odp --use-null-mr",
     "bench uses only ordinary memory of the host's"},
    {"-e,--events -X,--vector=", "bench always polls its CQ"},
    {"--out_json --out_json_file= --output=", "use --json, which prints to standard output"},
    {"--reversed", "run the client at the other end, or use `bench read`"},
    {"-O,--dualport --report-per-port", "give --link once for each port; the result has a line for each"},
    {"-g,--mcg -M,--MGID=", "bench has no multicast"},
    {"--source_ip= --bind_source_ip=", "use --address; with --verbs, the kernel's route to PEER decides"},
    {"--flow_label= -L,--hop_limit= --pkey_index= --dlid= --force-link=", "the connection manager sets up the path"},
    {"--latency_gap=", "use -t 1 with --rate"},
    {"-w,--limit_bw= -y,--limit_msgrate=", "use `uroce compare`, or a scenario's [[threshold]]"},
    {"-W,--report-counters=", "use --json, which has this end's counters"},
    {"--payload_file_path=", "bench makes its own data; `uroce put` sends a file"},
    {"--disable_pcie_relaxed --use_ooo", "bench leaves the device's ordering as it is"},
});

/// "--post_list" for "-l,--post_list=".
std::string long_name_in(std::string_view names) {
  names.remove_prefix(names.find("--"));
  return std::string(names.substr(0, names.find('=')));
}

void check_foreign_options(const Arguments& arguments) {
  for (const auto& [list, reason] : unsupported)
    for (const std::string_view names : split(list, ' '))
      if (arguments.has(long_name_in(names)))
        throw std::invalid_argument(fmt::format("perftest's {} is not supported: {}", long_name_in(names), reason));
  if (integer_in(arguments, "--ib-port", 1, 255).value_or(1) != 1)
    throw std::invalid_argument(
        "leave out -i: the port is the one that --link names, or with --verbs the one that reaches PEER");
  if (integer_in(arguments, "--sl", 0, 15).value_or(0) != 0)
    throw std::invalid_argument("leave out -S: RoCE takes its priority from --dscp, or from --priority with --vlan");
  for (const auto& [list, reason] : without_effect)
    for (const std::string_view names : split(list, ' '))
      if (arguments.has(long_name_in(names)) && !reason.empty())
        print_note(fmt::format("perftest's {} has no effect: {}", long_name_in(names), reason));
}

/// perftest gives a bare number, in Gb/s unless --rate_units says MB/s or messages a second.
std::string rate_in_bits(const Arguments& arguments) {
  const auto parse = [](std::string_view text) {
    double value = 0;
    text = trim(text);
    if (std::from_chars(text.begin(), text.end(), value).ptr != text.end() || !(value > 0))
      throw std::invalid_argument("give a number above 0, with no unit; or use --rate, as in --rate 650Mbps");
    return value;
  };
  const std::size_t unit = arguments.parsed("--rate_units", settings::choice({"g", "m", "p"})).value_or(0);
  if (unit == 2 && arguments.has("--all")) throw std::invalid_argument("--rate_units p needs one size; leave out -a");
  const auto size = static_cast<double>(arguments.parsed("--size", parse_size).value_or(65536));
  const double bits = std::array{1e9, 8.0 * (1 << 20), 8 * size}.at(unit);
  return fmt::format("{:.0f}bps", arguments.parsed("--rate_limit", parse).value_or(0) * bits);
}

}  // namespace

std::vector<Option> perftest_options() {
  std::vector<Option> options{{"-d,--ib-dev", "NAME", ""},   {"-i,--ib-port", "N", ""},    {"-S,--sl", "N", ""},
                              {"--run_infinitely", "", ""},  {"--tclass", "N", ""},        {"-T,--tos", "N", ""},
                              {"--rate_limit", "N", ""},     {"--rate_units", "UNIT", ""}, {"--use-srq", "", ""},
                              {"--atomic_type", "KIND", ""}, {"--write_with_imm", "", ""}, {"--ipv6-addr", "", ""},
                              {"-u,--qp-timeout", "N", ""},  {"--retry_count", "N", ""}};
  const auto add = [&](std::span<const ForeignOptions> table, const char* value_name) {
    for (const ForeignOptions& entry : table)
      for (const std::string_view names : split(entry.names, ' '))
        options.push_back({std::string(names.substr(0, names.find('='))), names.ends_with('=') ? value_name : "", ""});
  };
  add(without_effect, "N");
  // perftest's versions differ in which of these take a value, and the reason should show either way.
  add(unsupported, "[N]");
  for (Option& option : options) option.hidden = true;
  return options;
}

Arguments in_own_words(Arguments arguments) {
  check_foreign_options(arguments);
  const auto translate = [&](const std::string& theirs, const std::string& ours, const auto& value) {
    if (!arguments.has(theirs)) return;
    if (arguments.has(ours))
      throw std::invalid_argument(fmt::format("{} is another way to say {}; give one", theirs, ours));
    arguments.add(ours, {value()});
  };
  translate("--tos", "--tclass", [&] { return arguments.text("--tos"); });
  translate("--tclass", "--dscp",
            [&] { return std::to_string(integer_in(arguments, "--tclass", 0, 255).value_or(0) >> 2); });
  translate("--ib-dev", "--verbs", [&] { return arguments.text("--ib-dev"); });
  translate("--qp-timeout", "--ack-timeout", [&] { return arguments.text("--qp-timeout"); });
  translate("--retry_count", "--retries", [&] { return arguments.text("--retry_count"); });
  translate("--use-srq", "--srq", [] { return std::string(); });
  translate("--write_with_imm", "--immediate", [] { return std::string(); });
  translate("--atomic_type", "--atomic", [&] { return arguments.text("--atomic_type"); });
  if (arguments.has("--ipv6-addr")) arguments.add("--ipv6", {""});
  translate("--rate_limit", "--rate", [&] { return rate_in_bits(arguments); });
  if (arguments.has("--run_infinitely")) {
    if (arguments.has("--iters") || arguments.has("--all"))
      throw std::invalid_argument("--run_infinitely has no end; leave out -n and -a");
    translate("--run_infinitely", "--report-every", [&] { return arguments.text("--duration", "5"); });
    arguments.add("--duration", {"0"});
  }
  return arguments;
}

}  // namespace uroce::cli

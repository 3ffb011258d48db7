#include <sys/wait.h>

#include <uroce/attach/protocol.hpp>
#include <uroce/base/text.hpp>
#include <uroce/job/job.hpp>
#include <uroce/job/job_folder.hpp>
#include <uroce/lessons/lab.hpp>
#include <uroce/link/impairment.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

std::uint64_t parse_minimum(const std::string& text) {
  return text.empty() ? 1 : check_range("the minimum", parse_size(text), 1, UINT64_MAX);
}

Option link_option() {
  return {"--link", "LINK", "udp, or udp:NAME for one interface: reach other hosts through UDP port 4791"};
}

job::DaemonLink link_in(const Arguments& arguments) {
  if (!arguments.has("--link") && !arguments.has("--allow")) return std::nullopt;
  const HostOptions port = port_as_given(arguments);
  if (!arguments.has("--link")) throw std::invalid_argument("--allow is for a udp link; add --link udp");
  if (!port.link.is_udp())
    throw std::invalid_argument("--link: give udp or udp:NAME; for any other link, start uroced and leave --link out");
  if (arguments.has("--socket"))
    throw std::invalid_argument("--link starts a daemon, and --socket names a running one; give only one");
  check_range("the number of subnets of --allow", port.allow.size(), 0, attach::SocketOffer::max_allowed);
  return udp::Settings{.interface = port.link.name, .allow = port.allow};
}

int run(const Arguments& arguments) {
  if (!arguments.has("PROGRAM")) throw std::invalid_argument("name a program, as in `uroce run -- ibv_devinfo`");
  if (arguments.has("--private") && arguments.has("--socket"))
    throw std::invalid_argument("--private starts a daemon, and --socket names a running one; give only one");
  arguments.parsed("--impair", Impairment::parse);
  const auto text = [&](const std::string& key) {
    return arguments.parsed(key, [](std::string value) { return value; });
  };
  const std::optional<lessons::Lab> lab = arguments.parsed("--lab", lessons::find_lab);
  std::optional<std::filesystem::path> capture = text("--capture");
  std::optional<job::JobFolder> scratch;
  if (lab && !capture) capture = scratch.emplace().path() / "lab.pcap";
  job::JobResult result = job::run_job({.command = arguments.all("PROGRAM"),
                                        .is_private = arguments.has("--private") || (lab && !arguments.has("--socket")),
                                        .link = link_in(arguments),
                                        .socket = text("--socket"),
                                        .statistics_file = text("--stats"),
                                        .capture_file = capture,
                                        .impairment = text("--impair"),
                                        .is_verbose = arguments.has("--verbose"),
                                        .is_strict = arguments.has("--strict"),
                                        .required_bytes = arguments.parsed("--require-rdma", parse_minimum),
                                        .wants_statistics = arguments.json(),
                                        .on_note = print_note});
  if (lab && capture) {
    const lessons::Lab::Outcome outcome = lab->judge(*capture, result.status == 0);
    if (!arguments.json()) print_text(outcome.text);
    result.statistics["lab"] = outcome.text;
    if (!outcome.has_passed && result.status == 0) result.status = W_EXITCODE(1, 0);
    scratch.reset();
  }
  result.statistics["ok"] = result.status == 0;
  if (arguments.json()) print_json(result.statistics);
  flush_output();
  return job::end_as_child_did(result.status);
}

}  // namespace

Command private_daemon_command() {
  const auto serve = [](const Arguments& arguments) {
    job::run_private_daemon(arguments.text("SOCKET"), link_in(arguments));
    return 0;
  };
  return {.name = job::private_daemon_subcommand,
          .help = "Join the programs of `uroce run` to each other",
          .options = {link_option(), allow_option()},
          .positionals = {{"SOCKET", "Where the socket on standard input listens"}},
          .run = serve,
          .hidden = true};
}

Command run_command() {
  return {
      .name = "run",
      .help = "Run an unmodified RDMA program on uroce: uroce run [OPTIONS] -- PROGRAM [ARGS]",
      .options = {{"--private", "", "Use a daemon of this job's own, which no other job sees"},
                  link_option(),
                  allow_option(),
                  {"--socket", "PATH", "Join the uroced that has this control socket"},
                  file_option("--stats", FileUse::output_or_stdout(), "Save the job's counters as JSON"),
                  {"--require-rdma", "[BYTES]", "Print the bytes that moved; fail if none did, or fewer than BYTES"},
                  {"--strict", "", "Read buffers and deliver completions as late as a NIC may, and report misuse"},
                  file_option("--capture", FileUse::output(), "Write the job's frames to a pcap file"),
                  {"--impair", "SPEC", "Lose or spoil frames, as in loss=0.01,seed=1"},
                  {"--lab", "NAME", "Draw the packets, and check them against the goals of this lab of `uroce learn`"},
                  {"--verbose", "", "Say why each call fails and each frame is dropped"}},
      .positionals = {{.name = "PROGRAM",
                       .help = "The program and its arguments",
                       .required = false,
                       .takes_rest = true,
                       .file = FileUse::input("the program, or one of its arguments")}},
      .run = run};
}

}  // namespace uroce::cli

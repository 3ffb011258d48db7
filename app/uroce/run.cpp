#include <uroce/base/text.hpp>
#include <uroce/broker/private_daemon.hpp>
#include <uroce/job/job.hpp>
#include <uroce/link/impairment.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

std::uint64_t parse_minimum(const std::string& text) {
  return text.empty() ? 1 : check_range("the minimum", parse_size(text), 1, UINT64_MAX);
}

int run(const Arguments& arguments) {
  if (!arguments.has("PROGRAM")) throw std::invalid_argument("name a program, as in `uroce run -- ibv_devinfo`");
  if (arguments.has("--private") && arguments.has("--socket"))
    throw std::invalid_argument("--private starts a daemon, and --socket names a running one; give only one");
  arguments.parsed("--impair", Impairment::parse);
  const auto text = [&](const std::string& key) {
    return arguments.parsed(key, [](std::string value) { return value; });
  };
  job::JobResult result = job::run_job({.command = arguments.all("PROGRAM"),
                                        .is_private = arguments.has("--private"),
                                        .socket = text("--socket"),
                                        .statistics_file = text("--stats"),
                                        .capture_file = text("--capture"),
                                        .impairment = text("--impair"),
                                        .is_verbose = arguments.has("--verbose"),
                                        .is_strict = arguments.has("--strict"),
                                        .required_bytes = arguments.parsed("--require-rdma", parse_minimum),
                                        .wants_statistics = arguments.json(),
                                        .on_note = print_note});
  result.statistics["ok"] = result.status == 0;
  if (arguments.json()) print_json(result.statistics);
  flush_output();
  return job::end_as_child_did(result.status);
}

}  // namespace

Command private_daemon_command() {
  const auto serve = [](const Arguments& arguments) {
    broker::run_private_daemon(arguments.text("SOCKET"));
    return 0;
  };
  return {.name = broker::private_daemon_subcommand,
          .help = "Join the programs of `uroce run` to each other",
          .positionals = {{"SOCKET", "Where the socket on standard input listens"}},
          .run = serve,
          .hidden = true};
}

Command run_command() {
  return {
      .name = "run",
      .help = "Run an unmodified RDMA program on uroce: uroce run [OPTIONS] -- PROGRAM [ARGS]",
      .options = {{"--private", "", "Use a daemon of this job's own, which no other job sees"},
                  {"--socket", "PATH", "Join the uroced that has this control socket"},
                  file_option("--stats", FileUse::output_or_stdout(), "Save the job's counters as JSON"),
                  {"--require-rdma", "[BYTES]", "Print the bytes that moved; fail if none did, or fewer than BYTES"},
                  {"--strict", "", "Read buffers and deliver completions as late as a NIC may, and report misuse"},
                  file_option("--capture", FileUse::output(), "Write the job's frames to a pcap file"),
                  {"--impair", "SPEC", "Lose or spoil frames, as in loss=0.01,seed=1"},
                  {"--verbose", "", "Say why each call fails and each frame is dropped"}},
      .positionals = {{.name = "PROGRAM",
                       .help = "The program and its arguments",
                       .required = false,
                       .takes_rest = true,
                       .file = FileUse::input("the program, or one of its arguments")}},
      .run = run};
}

}  // namespace uroce::cli

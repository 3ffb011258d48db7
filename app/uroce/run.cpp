#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <sstream>

#include <uroce/attach/device_files.hpp>
#include <uroce/attach/job.hpp>
#include <uroce/base/companion.hpp>
#include <uroce/base/same_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/pcap/capture_writer.hpp>

#include "child_program.hpp"
#include "commands.hpp"
#include "job_folder.hpp"
#include "output.hpp"
#include "private_daemon.hpp"

namespace uroce::cli {
namespace {

using Variables = std::map<std::string, std::string>;

void put_in_front(Variables& variables, const char* name, const std::string& value) {
  const char* earlier = std::getenv(name);
  variables[name] = earlier != nullptr && *earlier != '\0' ? value + ':' + earlier : value;
}

/// The search path serves dlopen, and the preload beats a program's RPATH.
void add_libraries(Variables& variables, const JobFolder& job) {
  std::filesystem::path folder = companion("lib/client/uroce/verbs");
  const std::array names{"liburoce-redirect.so", "libibverbs.so.1", "librdmacm.so.1"};
  for (const char* name : names)
    if (!std::filesystem::exists(folder / name))
      throw std::runtime_error(fmt::format("{} is missing; build it with scripts/run, or install uroce again",
                                           printable((folder / name).native())));
  if (folder.native().find_first_of(" :;$") != std::string::npos) {  // the loader has no quoting
    std::filesystem::create_directory_symlink(folder, job.path() / "lib");
    folder = job.path() / "lib";
  }
  put_in_front(variables, "LD_LIBRARY_PATH", folder);
  // After the user's, where a sanitizer's runtime may be.
  const char* earlier = std::getenv("LD_PRELOAD");
  std::string& preload = variables["LD_PRELOAD"] = earlier != nullptr ? earlier : "";
  for (const char* name : names) preload += (preload.empty() ? "" : ":") + (folder / name).native();
  put_in_front(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

/// Returns the connection that keeps a private daemon running, and sets `socket`.
shm::MessageSocket join_daemon(const Arguments& arguments, const JobFolder& job, std::filesystem::path& socket) {
  if (arguments.has("--private")) return connect_to_private_daemon(socket = job.path() / "daemon.sock");
  if (arguments.has("--socket"))
    socket = attach::program_socket_of(std::filesystem::absolute(arguments.text("--socket")));
  else if (const char* outer = std::getenv(attach::variable::socket))
    socket = outer;
  else
    socket = attach::find_program_socket();
  if (socket.empty()) return connect_to_private_daemon(socket = shared_private_socket());
  std::optional<shm::MessageSocket> daemon = shm::MessageSocket::connect(socket);
  if (!daemon)
    throw_errno(fmt::format("cannot reach a daemon at {} (start it, or use --private)", printable(socket.native())));
  return std::move(*daemon);
}

nlohmann::ordered_json statistics_of(const attach::JobCounters& job) {
  nlohmann::ordered_json all{
      {"processes", job.processes}, {"counters", {}}, {"drops", nlohmann::ordered_json::object()}};
  job.total.for_each([&](std::string_view name, std::string_view, std::uint64_t value) {
    all["counters"][std::string(name)] = value;
  });
  for (std::size_t reason = 1; reason < drop_reason_count; ++reason)
    all["drops"][std::string(name_of(static_cast<Drop>(reason)))] = job.total.drops[reason];
  return all;
}

/// The job's processes each add to the capture. Where there is an earlier one, the first that has a frame replaces it.
void prepare_capture(OutputFile& file, const JobFolder& job, Variables& variables) {
  const std::filesystem::path header = job.path() / "capture-header";
  CaptureWriter(header).flush();
  if (!file.has_old_content()) {
    file.write(bytes_of((std::ostringstream() << std::ifstream(header).rdbuf()).str()));
    std::filesystem::remove(header);
  }
  variables[attach::variable::capture] = resolved_path(file.path());
  variables[attach::variable::capture_header] = header;
}

/// Returns the program's status from `waitpid`.
int run_job(const Arguments& arguments) {
  if (!arguments.has("PROGRAM")) throw std::invalid_argument("name a program, as in `uroce run -- ibv_devinfo`");
  if (arguments.has("--private") && arguments.has("--socket"))
    throw std::invalid_argument("--private starts a daemon, and --socket names a running one; give only one");
  Variables variables;
  if (arguments.parsed("--impair", Impairment::parse))
    variables[attach::variable::impairment] = arguments.text("--impair");
  if (arguments.has("--verbose")) variables[attach::variable::verbose] = "1";

  std::optional<OutputFile> statistics;
  std::optional<OutputFile> capture;
  if (arguments.has("--stats")) statistics.emplace(arguments.text("--stats"), OutputFile::Replace::at_first_write);
  if (arguments.has("--capture") &&
      !capture.emplace(arguments.text("--capture"), OutputFile::Replace::at_first_write).is_regular())
    throw std::invalid_argument("--capture: the job's processes each add to it, so give a plain file");

  const JobFolder job;
  add_libraries(variables, job);
  std::filesystem::path socket;
  shm::MessageSocket daemon = join_daemon(arguments, job, socket);
  attach::write_device_files(job.path(), attach::greet(daemon).welcome);
  variables[attach::variable::socket] = socket;
  variables[attach::variable::job] = variables[attach::variable::device_files] = job.path();

  const std::filesystem::path counters = job.path() / "counters";
  std::filesystem::create_directory(counters);
  if (statistics || capture || arguments.has("--require-rdma") || arguments.json())
    variables[attach::variable::counters] = counters;
  if (capture) prepare_capture(*capture, job, variables);

  const int status = run_child_program(arguments.all("PROGRAM"), variables, {daemon.descriptor(), job.lock()});
  const attach::JobCounters totals = attach::add_up_counter_files(counters);
  if (const char* outer = std::getenv(attach::variable::counters); outer != nullptr && totals.processes > 0)
    attach::CounterFile(outer).save(totals.total);
  nlohmann::ordered_json result = statistics_of(totals);
  const bool has_moved_frames = totals.total.tx_packets + totals.total.rx_packets != 0;
  if (capture && capture->has_old_content() && !has_moved_frames)
    print_note(printable(capture->path().native()) + " is left as it was, because there was no frame to put in it");
  if (statistics && statistics->has_old_content() && status != 0 && totals.processes == 0)
    print_note(printable(statistics->path().native()) + " is left as it was, because the device was never opened");
  else if (statistics)
    statistics->write(bytes_of(result.dump(2) + '\n'));
  if (status == 0 && arguments.has("--require-rdma") && !has_moved_frames)
    throw std::runtime_error(
        totals.processes == 0
            ? "no RDMA frame moved: the program never opened the device; check that it is set to use verbs"
            : "no RDMA frame moved, although the program opened the device; it may have fallen back to TCP or shared "
              "memory");
  result["ok"] = status == 0;
  if (arguments.json()) print_line(result.dump());
  return status;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .help = "Run an unmodified RDMA program on uroce: uroce run [OPTIONS] -- PROGRAM [ARGS]",
          .options = {{"--private", "", "Use a daemon of this job's own, which no other job sees"},
                      {"--socket", "PATH", "Join the uroced that has this control socket"},
                      file_option("--stats", FileUse::output_or_stdout(), "Save the job's counters as JSON"),
                      {"--require-rdma", "", "Fail if no frame moved"},
                      file_option("--capture", FileUse::output(), "Write the job's frames to a pcap file"),
                      {"--impair", "SPEC", "Lose or spoil frames, as in loss=0.01,seed=1"},
                      {"--verbose", "", "Say why each call fails and each frame is dropped"}},
          .positionals = {{.name = "PROGRAM",
                           .help = "The program and its arguments",
                           .required = false,
                           .takes_rest = true,
                           .file = FileUse::input("the program, or one of its arguments")}},
          .run = [](const Arguments& arguments) { return end_as_child_did(run_job(arguments)); }};
}

}  // namespace uroce::cli

#include "job.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include <uroce/attach/device_file_server.hpp>
#include <uroce/attach/job.hpp>
#include <uroce/base/output_file.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>
#include <uroce/pcap/capture_writer.hpp>

#include "job_environment.hpp"
#include "job_folder.hpp"

namespace uroce::job {
namespace {

/// Returns the connection that keeps a private daemon running, and sets `socket`.
shm::MessageSocket join_daemon(const JobOptions& options, const JobFolder& job, std::filesystem::path& socket) {
  if (options.is_private) return join_private_daemon(socket = job.path() / "daemon.sock", options.link);
  if (options.link) return join_private_daemon(socket = shared_private_socket(options.link), options.link);
  if (options.socket)
    socket = attach::program_socket_of(std::filesystem::absolute(*options.socket));
  else if (const char* outer = std::getenv(attach::variable::socket))
    socket = outer;
  else
    socket = attach::find_program_socket();
  if (socket.empty()) return join_private_daemon(socket = shared_private_socket({}), {});
  std::optional<shm::MessageSocket> daemon = shm::MessageSocket::connect(socket);
  if (!daemon)
    throw_errno(fmt::format("cannot reach a daemon at {} (start it, or use --private)", printable(socket.native())));
  return std::move(*daemon);
}

Json statistics_of(const attach::JobCounters& job) {
  Json all{{"processes", job.processes}, {"counters", {}}, {"drops", Json::object()}};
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

/// Set-up alone moves a few frames, so the user always sees how much moved.
void check_bytes_moved(const JobOptions& options, const attach::JobCounters& job, bool has_succeeded) {
  const Counters& total = job.total;
  options.on_note(fmt::format("RDMA: sent {} in {}, received {} in {}", counted(total.tx_bytes, "byte"),
                              counted(total.tx_packets, "frame"), counted(total.rx_bytes, "byte"),
                              counted(total.rx_packets, "frame")));
  // A frame between two of the job's processes counts in both.
  const std::uint64_t moved = std::max(total.tx_bytes, total.rx_bytes);
  const std::uint64_t required = options.required_bytes.value_or(0);
  if (!has_succeeded || moved >= required) return;
  if (job.processes == 0)
    throw std::runtime_error(
        "no RDMA frame moved: the program never opened the device; check that it is set to use verbs");
  const std::string what = moved == 0 ? "no RDMA frame moved, although the program opened the device"
                                      : fmt::format("only {} moved over RDMA, and --require-rdma asks for {}",
                                                    counted(moved, "byte"), format_size(required));
  throw std::runtime_error(what + "; the program may have fallen back to TCP or shared memory");
}

/// The job's processes have printed each finding already.
void check_findings(const std::filesystem::path& findings) {
  std::ifstream file(findings);
  std::string first;
  if (!std::getline(file, first)) return;
  if (const char* outer = std::getenv(attach::variable::findings)) std::ofstream(outer, std::ios::app) << first << '\n';
  throw std::runtime_error("the program succeeded, but " + printable(first));
}

}  // namespace

JobResult run_job(const JobOptions& options) {
  Variables variables;
  if (options.impairment) variables[attach::variable::impairment] = *options.impairment;
  if (options.is_verbose) variables[attach::variable::verbose] = "1";
  if (options.is_strict) variables[attach::variable::strict] = "1";

  std::optional<OutputFile> statistics;
  std::optional<OutputFile> capture;
  if (options.statistics_file) statistics.emplace(*options.statistics_file, OutputFile::Replace::at_first_write);
  if (options.capture_file && !capture.emplace(*options.capture_file, OutputFile::Replace::at_first_write).is_regular())
    throw std::invalid_argument("--capture: the job's processes each add to it, so give a plain file");

  const JobFolder job;
  add_libraries(variables, job);
  std::filesystem::path socket;
  shm::MessageSocket daemon = join_daemon(options, job, socket);
  const attach::DeviceFileServer device_files(job.path(), socket, daemon);
  variables[attach::variable::socket] = socket;
  variables[attach::variable::job] = variables[attach::variable::device_files] = job.path();

  const std::filesystem::path counters = job.path() / "counters";
  std::filesystem::create_directory(counters);
  if (statistics || capture || options.required_bytes || options.wants_statistics)
    variables[attach::variable::counters] = counters;
  const std::filesystem::path findings = job.path() / "findings";
  variables[attach::variable::findings] = findings;
  if (capture) prepare_capture(*capture, job, variables);

  const int status = run_in_foreground(options.command, variables, {daemon.descriptor(), job.lock()}, options.on_note);
  note_lost_devices(options.command.front(), job, options.on_note);
  const attach::JobCounters totals = attach::add_up_counter_files(counters);
  if (const char* outer = std::getenv(attach::variable::counters); outer != nullptr && totals.processes > 0)
    attach::CounterFile(outer).save(totals.total);
  Json result = statistics_of(totals);
  const bool has_moved_frames = totals.total.tx_packets + totals.total.rx_packets != 0;
  if (capture && capture->has_old_content() && !has_moved_frames)
    options.on_note(printable(capture->path().native()) +
                    " is left as it was, because there was no frame to put in it");
  if (statistics && statistics->has_old_content() && status != 0 && totals.processes == 0)
    options.on_note(printable(statistics->path().native()) + " is left as it was, because the device was never opened");
  else if (statistics)
    statistics->write(bytes_of(result.dump(2) + '\n'));
  if (options.required_bytes) check_bytes_moved(options, totals, status == 0);
  if (status == 0) check_findings(findings);
  return {status, std::move(result)};
}

}  // namespace uroce::job

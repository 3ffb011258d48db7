#include "job.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include <uroce/attach/device_files.hpp>
#include <uroce/attach/job.hpp>
#include <uroce/base/companion.hpp>
#include <uroce/base/output_file.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>
#include <uroce/broker/private_daemon.hpp>
#include <uroce/pcap/capture_writer.hpp>

#include "job_folder.hpp"

namespace uroce::job {
namespace {

void put_in_front(Variables& variables, const char* name, const std::string& value) {
  const char* earlier = std::getenv(name);
  variables[name] = earlier != nullptr && *earlier != '\0' ? value + ':' + earlier : value;
}

/// dlopen finds the libraries through the search path. They are also preloaded, which overrides a program's RPATH.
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
  // Ours go after the user's preloads, because a sanitizer's runtime must come first.
  const char* earlier = std::getenv("LD_PRELOAD");
  std::string& preload = variables["LD_PRELOAD"] = earlier != nullptr ? earlier : "";
  for (const char* name : names) preload += (preload.empty() ? "" : ":") + (folder / name).native();
  put_in_front(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

/// Returns the connection that keeps a private daemon running, and sets `socket`.
shm::MessageSocket join_daemon(const JobOptions& options, const JobFolder& job, std::filesystem::path& socket) {
  if (options.is_private) return broker::join_private_daemon(socket = job.path() / "daemon.sock");
  if (options.socket)
    socket = attach::program_socket_of(std::filesystem::absolute(*options.socket));
  else if (const char* outer = std::getenv(attach::variable::socket))
    socket = outer;
  else
    socket = attach::find_program_socket();
  if (socket.empty()) return broker::join_private_daemon(socket = broker::shared_private_socket());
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

}  // namespace

JobResult run_job(const JobOptions& options) {
  Variables variables;
  if (options.impairment) variables[attach::variable::impairment] = *options.impairment;
  if (options.is_verbose) variables[attach::variable::verbose] = "1";

  std::optional<OutputFile> statistics;
  std::optional<OutputFile> capture;
  if (options.statistics_file) statistics.emplace(*options.statistics_file, OutputFile::Replace::at_first_write);
  if (options.capture_file && !capture.emplace(*options.capture_file, OutputFile::Replace::at_first_write).is_regular())
    throw std::invalid_argument("--capture: the job's processes each add to it, so give a plain file");

  const JobFolder job;
  add_libraries(variables, job);
  std::filesystem::path socket;
  shm::MessageSocket daemon = join_daemon(options, job, socket);
  attach::write_device_files(job.path(), attach::greet(daemon).welcome);
  variables[attach::variable::socket] = socket;
  variables[attach::variable::job] = variables[attach::variable::device_files] = job.path();

  const std::filesystem::path counters = job.path() / "counters";
  std::filesystem::create_directory(counters);
  if (statistics || capture || options.requires_rdma || options.wants_statistics)
    variables[attach::variable::counters] = counters;
  if (capture) prepare_capture(*capture, job, variables);

  const int status = run_in_foreground(options.command, variables, {daemon.descriptor(), job.lock()}, options.on_note);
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
  if (status == 0 && options.requires_rdma && !has_moved_frames)
    throw std::runtime_error(
        totals.processes == 0
            ? "no RDMA frame moved: the program never opened the device; check that it is set to use verbs"
            : "no RDMA frame moved, although the program opened the device; it may have fallen back to TCP or shared "
              "memory");
  return {status, std::move(result)};
}

}  // namespace uroce::job

#include "job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/uio.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <set>

#include <uroce/base/no_cancellation.hpp>
#include <uroce/base/text.hpp>

namespace uroce {
namespace {

std::string environment_text(const char* name) {
  const char* text = attach::variable::value_of(name);
  return text != nullptr ? text : "";
}

using ShardCounters = std::array<Counters, attach::shard_count>;

/// The files of one process have one stem. A process ID alone may be used again, or in another container.
FileDescriptor new_counter_file(const std::filesystem::path& folder) {
  static const auto first_use = std::chrono::steady_clock::now().time_since_epoch().count();
  std::string path = folder / fmt::format("{}-{}.XXXXXX", getpid(), first_use);
  FileDescriptor file(mkostemp(path.data(), O_CLOEXEC));
  // Written, and not only sized, so that a full disk shows here.
  const ShardCounters zero;
  if (!file || write(file.get(), &zero, sizeof zero) != sizeof zero)
    throw_errno("cannot keep counters in " + printable(folder.native()));
  return file;
}

}  // namespace

AttachOptions AttachOptions::from_environment() {
  using namespace attach;
  AttachOptions options{.socket = environment_text(variable::socket),
                        .capture = environment_text(variable::capture),
                        .capture_header = environment_text(variable::capture_header),
                        .counters_folder = environment_text(variable::counters)};
  if (const std::string job = environment_text(variable::job); !job.empty())
    options.job = std::hash<std::string>()(job);
  if (const std::string text = environment_text(variable::impairment); !text.empty())
    options.impairment = Impairment::parse(text);
  return options;
}

namespace attach {

CounterFile::CounterFile(const std::filesystem::path& folder)
    : mapping_(new_counter_file(folder), sizeof(ShardCounters)) {}

JobCounters add_up_counter_files(const std::filesystem::path& folder) {
  JobCounters job;
  std::set<std::filesystem::path> processes;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    ShardCounters shards;
    if (!std::ifstream(entry.path()).read(reinterpret_cast<char*>(&shards), sizeof shards)) continue;
    for (const Counters& counters : shards) job.total += counters;
    processes.insert(entry.path().stem());
  }
  job.processes = processes.size();
  return job;
}

SharedCapture::SharedCapture(const AttachOptions& options)
    : file_(open(options.capture.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)),
      header_(open(options.capture_header.c_str(), O_RDWR | O_CLOEXEC)) {
  if (!file_) throw_errno("cannot add to the capture " + printable(options.capture.native()));
}

bool SharedCapture::replace_old_content() {
  const FileDescriptor header = std::move(header_);
  std::array<std::uint8_t, 24> bytes{};
  flock(header.get(), LOCK_EX);
  const bool is_first = pread(header.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
  const bool ok = !is_first || (ftruncate(file_.get(), 0) == 0 &&
                                write(file_.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
                                ftruncate(header.get(), 0) == 0);
  flock(header.get(), LOCK_UN);  // closing would not do, if a forked child has the descriptor too
  return ok;
}

void SharedCapture::add(Bytes frame) {
  if (!file_) return;
  const NoCancellation uninterrupted;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const auto size = static_cast<std::uint32_t>(frame.size());
  std::array record{static_cast<std::uint32_t>(now.tv_sec), static_cast<std::uint32_t>(now.tv_nsec), size, size};
  const std::array<iovec, 2> parts{{{record.data(), sizeof record}, {const_cast<std::uint8_t*>(frame.data()), size}}};
  if ((!header_ || replace_old_content()) &&
      writev(file_.get(), parts.data(), parts.size()) == static_cast<ssize_t>(sizeof record + size))
    return;
  std::fputs("uroce: the capture is incomplete, because it could not be written; check that its disk has room\n",
             stderr);
  file_ = {};
}

}  // namespace attach
}  // namespace uroce

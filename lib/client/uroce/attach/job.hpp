#pragma once

#include <filesystem>
#include <optional>

#include <uroce/attach/protocol.hpp>
#include <uroce/attach/variables.hpp>
#include <uroce/base/mapping.hpp>
#include <uroce/link/impairment.hpp>
#include <uroce/transport/counters.hpp>

// A job is all the processes under one `uroce run`.
namespace uroce {

struct AttachOptions {
  /// What `uroce run` has asked for, if the program runs under it.
  static AttachOptions from_environment();

  /// By default, that of this user's uroced, or else the system's.
  std::filesystem::path socket{};
  /// Which of the daemon's ports, in the order of its configuration.
  attach::PortIndex port = 0;
  /// A frame between two processes of one job is captured and impaired once, by its sender. 0 is no job.
  std::uint64_t job = 0;
  /// An existing pcap file with nanosecond stamps, to which frames are added.
  std::filesystem::path capture{};
  /// A file with a pcap header. The first process that has a frame moves that header over the capture's old content.
  std::filesystem::path capture_header{};
  std::optional<Impairment> impairment{};
  /// Where to keep a file with this process's counters.
  std::filesystem::path counters_folder{};
};

}  // namespace uroce

namespace uroce::attach {

/// The counters of one process on one port, where they outlast it. Each shard has its own.
class CounterFile {
 public:
  explicit CounterFile(const std::filesystem::path& folder);
  void save(const Counters& counters, ShardIndex shard = 0) const {
    store(mapping_.data() + shard * sizeof counters, counters);
  }

 private:
  Mapping mapping_;
};

struct JobCounters {
  std::size_t processes = 0;
  Counters total{};
};
JobCounters add_up_counter_files(const std::filesystem::path& folder);

/// Adds frames to a capture that other processes add to as well. libpcap cannot: it buffers, and splits records.
class SharedCapture {
 public:
  explicit SharedCapture(const AttachOptions& options);
  void add(Bytes frame);

 private:
  bool replace_old_content();

  FileDescriptor file_;
  FileDescriptor header_;
};

}  // namespace uroce::attach

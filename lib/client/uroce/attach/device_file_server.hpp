#pragma once

#include <thread>

#include <uroce/attach/protocol.hpp>

namespace uroce::attach {

/// Writes a job's device files, and has a thread that keeps the GIDs and counters among them up to date.
///
/// A process that is about to read one connects to a socket in `root`, and the thread closes that connection once the
/// files are fresh. From then on it also refreshes them each second, for readers that keep a file open.
class DeviceFileServer : Pinned {
 public:
  /// Greets the daemon, and is the only one to use `daemon` afterwards. Throws std::runtime_error.
  DeviceFileServer(std::filesystem::path root, shm::MessageSocket& daemon);
  ~DeviceFileServer();

 private:
  void run();
  void refresh();

  std::filesystem::path root_;
  shm::MessageSocket& daemon_;
  Welcome port_;
  FileDescriptor listener_;
  FileDescriptor stop_event_;
  /// A daemon that is stopped gets no further query.
  bool awaits_answer_ = false;
  std::thread thread_;
};

}  // namespace uroce::attach

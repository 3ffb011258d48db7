#pragma once

#include <thread>

#include <uroce/attach/protocol.hpp>

namespace uroce::attach {

/// Writes a job's device files, and has a thread that keeps the GIDs, link states and counters among them up to date.
///
/// A process that is about to read one connects to a socket in `root`, and the thread closes that connection once the
/// files are fresh. From then on it also refreshes them each second, for readers that keep a file open.
class DeviceFileServer : Pinned {
 public:
  /// Greets the daemon, and is the only one to use `daemon` afterwards. That is a connection to `socket`, the first
  /// port's. Throws std::runtime_error.
  DeviceFileServer(std::filesystem::path root, const std::filesystem::path& socket, shm::MessageSocket& daemon);
  ~DeviceFileServer();

 private:
  struct Port {
    shm::MessageSocket* daemon = nullptr;
    /// These are as the files show them. UCX reads about 70 files in each rank, and seldom has anything changed.
    Welcome welcome{};
    Counters counters{};
    /// A daemon that is stopped gets no further query.
    bool awaits_answer = false;
  };

  void add_port(shm::MessageSocket& daemon);
  void run();
  void refresh();
  void take_answer(Port& port);

  std::filesystem::path root_;
  /// To the ports after the first.
  std::deque<shm::MessageSocket> connections_;
  std::vector<Port> ports_;
  FileDescriptor listener_;
  FileDescriptor stop_event_;
  std::thread thread_;
};

}  // namespace uroce::attach

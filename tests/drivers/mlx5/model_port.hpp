#pragma once

#include <atomic>
#include <deque>
#include <thread>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

#include "model_nic.hpp"

namespace uroce::mlx5 {

/// The hardware of a ConnectX port, between two tap interfaces: the kernel's own, and `wire`, which stands for the far
/// end of the cable. A thread sorts what arrives between the kernel and the receive queues, by the flow rules.
class ModelPort : Pinned {
 public:
  static constexpr const char* interface = "enp3s0";

  ModelPort();
  ~ModelPort();

  /// Empty if nothing waits.
  ModelNic::Octets receive(std::size_t queue);
  std::size_t waiting(std::size_t queue);
  void send(Bytes frame) const;

  ModelNic nic;
  std::atomic<std::size_t> ring_frames = 0;
  std::atomic<std::uint64_t> missed = 0;

 private:
  void forward();
  void sort(ModelNic::Octets frame);

  FileDescriptor kernel_;
  FileDescriptor wire_;
  std::mutex mutex_;
  std::array<std::deque<ModelNic::Octets>, 16> queues_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace uroce::mlx5

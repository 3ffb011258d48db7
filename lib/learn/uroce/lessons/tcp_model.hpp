#pragma once

#include <uroce/fabric/simulator.hpp>
#include <uroce/lessons/recorder.hpp>

namespace uroce::lessons {

/// A transfer over TCP, to set beside RDMA. Its frames are real, and cross the same fabric. The kernels' work is a
/// model, which counts copies, system calls and interrupts, and gives them no time. Nothing may be lost.
class TcpModel {
 public:
  TcpModel(fabric::Simulator& simulator, Recorder& recorder) : simulator_(simulator), recorder_(recorder) {}

  /// Throws std::invalid_argument while another is under way.
  void start(fabric::NodeId from, fabric::NodeId to, std::uint32_t size);
  void on_frame(fabric::NodeId host, Bytes frame);
  bool is_busy() const { return acknowledged_ < size_; }

 private:
  void send_segment(bool is_data, std::uint32_t offset, std::uint32_t size);
  void record_work(fabric::NodeId host, const std::string& text, std::uint64_t copied, bool is_system_call);

  fabric::Simulator& simulator_;
  Recorder& recorder_;
  fabric::NodeId from_ = 0;
  fabric::NodeId to_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t acknowledged_ = 0;
  /// At the receiver: the bytes that have arrived, and those that its program has been given.
  std::uint32_t arrived_ = 0;
  std::uint32_t delivered_ = 0;
};

struct TcpSegment {
  static std::optional<TcpSegment> in(const wire::Ethernet& ethernet);

  std::uint32_t sequence = 0;
  std::uint32_t acknowledgement = 0;
  std::uint32_t size = 0;
};

}  // namespace uroce::lessons

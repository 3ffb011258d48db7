#pragma once

#include <unordered_map>

#include <uroce/fabric/packet.hpp>

namespace uroce::fabric {

/// Scheduled mode, for one host and priority: a virtual output queue for each sender, served in turn, and only as
/// fast as the host's port empties. Granted packets may take any path, and are put back in order at the end.
class OutputScheduler {
 public:
  /// `window` bounds the bytes that have been granted and have not left the last port.
  explicit OutputScheduler(std::uint64_t window) : window_(window) {}

  std::uint64_t waiting_bytes() const { return waiting_bytes_; }
  std::uint64_t waiting_bytes(PortId from) { return queues_[from].bytes(); }

  void request(PortId from, Packet& packet) {
    PacketQueue& queue = queues_[from];
    if (queue.empty()) turns_.push_back(from);
    queue.push(packet);
    waiting_bytes_ += packet.size;
  }

  /// The next packet that may cross, or null, and the port that it came in by.
  std::pair<Packet*, PortId> grant() {
    if (turns_.empty() || granted_bytes_ >= window_) return {nullptr, no_port};
    const PortId from = turns_.front();
    turns_.pop_front();
    PacketQueue& queue = queues_[from];
    Packet& packet = queue.pop();
    if (!queue.empty()) turns_.push_back(from);
    waiting_bytes_ -= packet.size;
    granted_bytes_ += packet.size;
    packet.granted = true;
    packet.grant = first_grant_ + crossing_.size();
    crossing_.emplace_back();
    return {&packet, from};
  }

  void on_crossed(Packet& packet) { crossing_[packet.grant - first_grant_] = {&packet, true}; }

  /// The next packet for the last port, or null.
  Packet* take_in_order() {
    Packet* packet = nullptr;
    for (; packet == nullptr && !crossing_.empty() && crossing_.front().over; crossing_.pop_front(), ++first_grant_)
      packet = crossing_.front().packet;
    return packet;
  }

  /// A granted packet has left the last port, or has been dropped anywhere.
  void finish(Packet& packet) {
    if (const std::uint32_t place = packet.grant - first_grant_; place < crossing_.size()) crossing_[place].over = true;
    granted_bytes_ -= packet.size;
    packet.granted = false;
  }

 private:
  struct Crossing {
    Packet* packet = nullptr;
    bool over = false;
  };

  std::uint64_t window_;
  std::uint64_t granted_bytes_ = 0;
  std::uint64_t waiting_bytes_ = 0;
  std::unordered_map<PortId, PacketQueue> queues_;
  std::deque<PortId> turns_;
  std::deque<Crossing> crossing_;
  std::uint32_t first_grant_ = 0;
};

}  // namespace uroce::fabric

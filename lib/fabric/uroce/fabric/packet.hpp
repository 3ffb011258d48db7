#pragma once

#include <deque>
#include <memory>
#include <utility>

#include <uroce/base/pinned.hpp>
#include <uroce/fabric/event_queue.hpp>
#include <uroce/fabric/topology.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::fabric {

/// A frame in the fabric, with what was read from its headers when it entered.
struct alignas(64) Packet {
  static constexpr NodeId every_host = UINT32_MAX;

  enum class Kind : std::uint8_t { other, data, mrc_data, telemetry_request };

  Bytes bytes() const { return {data, size}; }

  Packet* next = nullptr;
  std::uint8_t* data = nullptr;
  /// On a wire: when the next one reaches its end. It is kept here so that the next need not be fetched early.
  Picoseconds next_arrival = not_due;
  /// When it joined the queue that it is in.
  Picoseconds queued_at{};
  std::uint32_t size = 0;
  NodeId destination = every_host;
  std::uint32_t flow_hash = 0;
  /// The QP that data is for.
  std::uint32_t qp = 0;
  /// The port whose share of the buffer, or whose credit, it holds.
  PortId charged_to = no_port;
  /// Scheduled mode, once `granted`: its place among the packets for its destination and priority.
  std::uint32_t grant = 0;
  bool granted = false;
  /// A MAC control frame, which ends at the next port.
  bool is_control = false;
  std::uint8_t priority = 0;
  std::uint16_t hops = 0;
  std::uint8_t size_class = 0;
  Kind kind = Kind::other;
};

class PacketQueue {
 public:
  bool empty() const { return first_ == nullptr; }
  std::uint64_t bytes() const { return bytes_; }
  Packet& front() const { return *first_; }
  Packet& back() const { return *last_; }

  void push(Packet& packet) {
    packet.next = nullptr;
    (empty() ? first_ : last_->next) = &packet;
    last_ = &packet;
    bytes_ += packet.size;
  }
  Packet& pop() {
    Packet& packet = *first_;
    first_ = packet.next;
    __builtin_prefetch(first_);
    bytes_ -= packet.size;
    return packet;
  }

 private:
  Packet* first_ = nullptr;
  Packet* last_ = nullptr;
  std::uint64_t bytes_ = 0;
};

/// Owns every packet. Buffers come in three sizes, so that a queue of ACKs takes little memory.
class PacketPool : Pinned {
 public:
  /// `size` is at most `max_frame_bytes`.
  Packet& take(std::size_t size) {
    const std::uint8_t size_class = class_of(size);
    std::vector<Packet*>& spare = spare_[size_class];
    if (spare.empty()) grow(size_class);
    Packet& packet = *spare.back();
    spare.pop_back();
    packet = {.data = packet.data, .size = static_cast<std::uint32_t>(size), .size_class = size_class};
    return packet;
  }
  Packet& copy_of(Bytes frame) {
    Packet& packet = take(frame.size());
    copy_payload(packet.data, frame);
    return packet;
  }
  /// A packet of the frame's size that holds only its headers. What follows them may be read, but means nothing.
  Packet& copy_headers_of(Bytes frame) {
    Packet& packet = copy_of(frame.first(std::min(frame.size(), capacities[0])));
    packet.size = frame.size();
    return packet;
  }

  void give_back(Packet& packet) { spare_[packet.size_class].push_back(&packet); }

  static bool needs_full_buffer(std::size_t size) { return size > capacities[1]; }

 private:
  static constexpr std::array<std::size_t, 3> capacities{192, 1216, (max_frame_bytes + 63) / 64 * 64};

  static std::uint8_t class_of(std::size_t size) {
    if (needs_full_buffer(size)) return 2;
    return size > capacities[0] ? 1 : 0;
  }
  void grow(std::uint8_t size_class);
  void* carve(std::size_t bytes);

  std::vector<std::unique_ptr<void, void (*)(void*)>> slabs_;
  MutableBytes unused_;
  std::array<std::vector<Packet*>, capacities.size()> spare_;
};

}  // namespace uroce::fabric

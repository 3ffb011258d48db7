#pragma once

#include <deque>
#include <utility>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/transport/sequence.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::transport {

/// The buffers that an engine's QPs share for early packets. It allocates only while it holds more than it ever has.
class PacketPool : Pinned {
 public:
  struct Slot {
    wire::Packet packet;
    /// The PSNs that it stands for: more than one for a READ request.
    std::uint32_t span = 0;
    Slot* next = nullptr;
    alignas(64) std::array<std::uint8_t, wire::max_path_mtu> payload;
  };

  void set_limit(std::uint64_t bytes) { most_ = bytes / sizeof(Slot); }
  /// Null at the limit.
  Slot* take();
  void give_back(Slot& slot) { slot.next = std::exchange(free_, &slot); }

 private:
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;
  std::size_t most_ = 0;
};

/// Copies of the packets that came before their turn, as runs of consecutive PSNs.
class EarlyPackets : Pinned {
 public:
  struct Run : SequenceRange {
    PacketPool::Slot* head = nullptr;
    PacketPool::Slot* tail = nullptr;
  };
  enum class Outcome : std::uint8_t { held, held_after_gap, duplicate, no_room };

  explicit EarlyPackets(PacketPool& pool) : pool_(pool) {}
  ~EarlyPackets() { clear(); }

  Outcome hold(const wire::Packet& packet, SequenceRange range, Sequence expected);
  /// The packet at `expected` or null, after dropping all before it. It stays valid until the next call.
  const wire::Packet* take(Sequence expected);
  void release_taken();
  void clear();

  bool empty() const { return runs_.empty(); }
  /// In PSNs.
  std::uint32_t size() const { return size_; }
  const std::vector<Run>& runs() const { return runs_; }

 private:
  PacketPool::Slot& pop_front();

  PacketPool& pool_;
  std::vector<Run> runs_;
  PacketPool::Slot* taken_ = nullptr;
  std::uint32_t size_ = 0;
};

}  // namespace uroce::transport

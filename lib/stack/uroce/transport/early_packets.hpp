#pragma once

#include <deque>
#include <utility>
#include <vector>

#include <uroce/base/intrusive_list.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>
#include <uroce/transport/sequence.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::transport {

class EarlyPackets;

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

  /// A QP whose peer has died keeps its gap for ever. After this long, others may have its buffers.
  static constexpr Duration idle_limit = std::chrono::seconds(1);

  void set_limit(std::uint64_t bytes) { most_ = bytes / sizeof(Slot); }
  void set_time(Time now) { now_ = now; }
  /// Null at the limit, unless another holder has been idle for `idle_limit`.
  Slot* take(EarlyPackets& holder);
  void give_back(Slot& slot) { slot.next = std::exchange(free_, &slot); }

 private:
  std::deque<Slot> slots_;
  Slot* free_ = nullptr;
  std::size_t most_ = 0;
  Time now_{};
  /// By when each last asked for a buffer.
  IntrusiveList<EarlyPackets> holders_;
};

/// Copies of the packets that arrived ahead of a missing one, as runs of consecutive PSNs.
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
  friend class PacketPool;

  PacketPool::Slot& pop_front();

  PacketPool& pool_;
  std::vector<Run> runs_;
  PacketPool::Slot* taken_ = nullptr;
  std::uint32_t size_ = 0;
  ListHook<EarlyPackets> hook_{this};
  Time asked_at_{};
};

}  // namespace uroce::transport

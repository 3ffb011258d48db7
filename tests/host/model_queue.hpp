#pragma once

#include <deque>
#include <list>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>

struct rte_mbuf;

namespace uroce::test {

/// Takes the place of a started port's transmit queue and of its IOMMU. It frees mbufs as late as the real drivers do,
/// and fails the test if the NIC reads external memory that is not mapped.
class ModelQueue : Pinned {
 public:
  enum class Driver : std::uint8_t {
    /// Asks for a completion at the end of a burst, once 32 mbufs have joined since the last. It takes two completions
    /// in each burst and each status call, and copies short frames into their descriptors.
    mlx5,
    /// Frees sent frames only in a burst, to make room. It has no status call.
    virtio,
    /// Frees as virtio does, but tells whether the newest frame has been sent.
    e1000,
  };
  static constexpr std::size_t capacity = 256;

  ModelQueue(std::uint16_t port, Driver driver);
  ~ModelQueue();

  /// A paused NIC reads and sends nothing.
  void set_paused(bool paused);

  std::vector<std::vector<std::uint8_t>> wire;
  std::list<Bytes> mappings;

 private:
  struct Slot {
    rte_mbuf* frame = nullptr;
    bool wants_completion = false;
  };

  std::uint16_t take_burst(std::span<rte_mbuf*> frames);
  int newest_status();
  void take_completions();
  void free_oldest(std::size_t count);
  void transmit();

  Driver driver_;
  bool paused_ = false;
  std::deque<Slot> ring_;
  /// How many at the front of the ring the NIC has sent.
  std::size_t sent_ = 0;
  std::size_t mbufs_since_completion_ = 0;
};

}  // namespace uroce::test

#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace uroce {

/// A bounded queue for one thread. Entries are filled in place, and keep their ever-growing index.
template <typename T>
class Ring {
 public:
  explicit Ring(std::size_t capacity)
      : slots_(std::bit_ceil(capacity)), mask_(slots_.size() - 1), capacity_(capacity) {}

  std::size_t capacity() const { return capacity_; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  bool full() const { return size() == capacity_; }

  std::uint64_t begin_index() const { return begin_; }
  std::uint64_t end_index() const { return end_; }
  /// For arrays kept beside the ring, which have `slot_count()` entries.
  std::size_t slot_of(std::uint64_t index) const { return index & mask_; }
  std::size_t slot_count() const { return slots_.size(); }

  T& operator[](std::uint64_t index) { return slots_[index & mask_]; }
  const T& operator[](std::uint64_t index) const { return slots_[index & mask_]; }
  /// Up to `count` slots from `index` on, as far as they follow each other in memory.
  std::span<T> run_from(std::uint64_t index, std::size_t count) {
    return {&(*this)[index], std::min(count, mask_ + 1 - slot_of(index))};
  }
  T& front() { return (*this)[begin_]; }
  const T& front() const { return (*this)[begin_]; }

  /// The new entry still holds what its slot last held.
  T& push() { return (*this)[end_++]; }
  /// For entries that have been filled already.
  void push(std::size_t count) { end_ += count; }
  void pop(std::size_t count = 1) { begin_ += count; }
  void clear() { begin_ = end_; }

 private:
  std::vector<T> slots_;
  std::size_t mask_;
  std::size_t capacity_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
};

/// A bounded queue from one thread to one other, with no lock.
template <typename T>
class CrossThreadRing {
 public:
  explicit CrossThreadRing(std::size_t capacity) : slots_(std::bit_ceil(capacity)) {}

  /// The slot to fill before `publish`, or null when the ring is full.
  T* vacant() {
    const auto end = end_.load(std::memory_order_relaxed);
    return end - begin_.load(std::memory_order_acquire) == slots_.size() ? nullptr : &at(end);
  }
  void publish() { end_.store(end_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

  /// The oldest entry, or null when the ring is empty.
  T* front() { return peek(0); }
  /// The entry after the first `skipped`, which must exist, or null.
  T* peek(std::size_t skipped) {
    const auto begin = begin_.load(std::memory_order_relaxed) + skipped;
    return begin == end_.load(std::memory_order_acquire) ? nullptr : &at(begin);
  }
  void pop(std::size_t count = 1) {
    begin_.store(begin_.load(std::memory_order_relaxed) + count, std::memory_order_release);
  }

 private:
  T& at(std::uint64_t index) { return slots_[index & (slots_.size() - 1)]; }

  alignas(64) std::atomic<std::uint64_t> begin_{0};
  alignas(64) std::atomic<std::uint64_t> end_{0};
  alignas(64) std::vector<T> slots_;
};

}  // namespace uroce

#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include <uroce/base/bytes.hpp>

namespace uroce::daemon {

/// Carries records, each a header and a body, from an lcore to one other thread.
class ByteRing {
 public:
  explicit ByteRing(std::size_t capacity) : bytes_(capacity) {}

  bool has_room(std::size_t size) const {
    return end_.load(std::memory_order_relaxed) + size - begin_.load(std::memory_order_acquire) <= bytes_.size();
  }

  /// There must be room.
  template <typename Header>
  void push(const Header& header, Bytes body) {
    push_pieces(header, [&](auto&& add) { add(body); });
  }

  /// The same, with a body that `give_body(add)` passes to `add` in pieces.
  template <typename Header>
  void push_pieces(const Header& header, auto&& give_body) {
    const Bytes head(reinterpret_cast<const std::uint8_t*>(&header), sizeof header);
    std::uint64_t end = copy_in(end_.load(std::memory_order_relaxed), head);
    give_body([&](Bytes piece) { end = copy_in(end, piece); });
    end_.store(end, std::memory_order_release);
  }

  /// Appends all whole records that are there.
  void take(std::vector<std::uint8_t>& into) {
    const std::uint64_t end = end_.load(std::memory_order_acquire);
    for (std::uint64_t at = begin_.load(std::memory_order_relaxed); at != end;) {
      const Bytes piece = piece_at(at, end - at);
      into.insert(into.end(), piece.begin(), piece.end());
      at += piece.size();
    }
    begin_.store(end, std::memory_order_release);
  }

 private:
  MutableBytes piece_at(std::uint64_t at, std::size_t most) {
    const MutableBytes rest = MutableBytes(bytes_).subspan(at % bytes_.size());
    return rest.first(std::min(most, rest.size()));
  }

  std::uint64_t copy_in(std::uint64_t at, Bytes from) {
    while (!from.empty()) {
      const MutableBytes piece = piece_at(at, from.size());
      copy_payload(piece.data(), from.first(piece.size()));
      from = from.subspan(piece.size());
      at += piece.size();
    }
    return at;
  }

  alignas(64) std::atomic<std::uint64_t> begin_{0};
  alignas(64) std::atomic<std::uint64_t> end_{0};
  std::vector<std::uint8_t> bytes_;
};

}  // namespace uroce::daemon

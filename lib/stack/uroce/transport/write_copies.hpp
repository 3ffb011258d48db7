#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/transport/completion.hpp>

namespace uroce {

/// Copies of WRITEs with immediate, made from their packets. By the time that a completion is polled, the region may
/// hold another message. The QPs of one engine may share it.
class WriteCopies : Pinned {
 public:
  /// A copy that is being made.
  struct Chain {
    std::uint32_t first = Completion::no_copy;
    std::uint32_t last = Completion::no_copy;
    std::size_t size = 0;
  };

  /// A copy has at most the first `max_size` bytes of its message. There is room for one of that size, and for a block
  /// of each of `messages` more. Memory is touched only once it is used.
  WriteCopies(std::size_t max_size, std::size_t messages) : max_size_(max_size) {
    blocks_.reserve(max_size / block_bytes + messages + 1);
  }

  /// False if there is no room.
  bool append(Chain& chain, Bytes bytes);
  /// Every completion's `copy` must come back through this.
  void release(std::uint32_t copy);

  /// Calls `visit(Bytes)` for each piece of the first `size` bytes of a copy, in order.
  void for_each_piece(std::uint32_t copy, std::size_t size, auto&& visit) const {
    for (; copy != Completion::no_copy && size != 0; copy = blocks_[copy].next) {
      const std::size_t piece = std::min(size, block_bytes);
      visit(Bytes(blocks_[copy].bytes).first(piece));
      size -= piece;
    }
  }

 private:
  static constexpr std::size_t block_bytes = 1024;

  struct Block {
    std::array<std::uint8_t, block_bytes> bytes{};
    std::uint32_t next = Completion::no_copy;
  };

  bool add_block(Chain& chain);

  std::size_t max_size_;
  std::vector<Block> blocks_;
  std::uint32_t first_free_ = Completion::no_copy;
};

namespace transport {

/// Copies the WRITE that one QP is receiving. Only its last packet tells whether it has an immediate.
class WriteCopier : Pinned {
 public:
  explicit WriteCopier(std::shared_ptr<WriteCopies> copies) : copies_(std::move(copies)) {}
  ~WriteCopier() { discard(); }

  void begin();
  void add(Bytes payload);
  /// For `Completion::copy`.
  std::uint32_t finish();
  void discard();

 private:
  std::shared_ptr<WriteCopies> copies_;
  WriteCopies::Chain chain_;
  bool is_copying_ = false;
};

}  // namespace transport
}  // namespace uroce

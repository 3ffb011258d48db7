#include "write_copies.hpp"

#include <utility>

namespace uroce {

bool WriteCopies::add_block(Chain& chain) {
  std::uint32_t index = first_free_;
  if (index != Completion::no_copy) {
    first_free_ = std::exchange(blocks_[index].next, Completion::no_copy);
  } else if (blocks_.size() < blocks_.capacity()) {
    index = blocks_.size();
    blocks_.emplace_back();
  } else {
    return false;
  }
  (chain.first == Completion::no_copy ? chain.first : blocks_[chain.last].next) = index;
  chain.last = index;
  return true;
}

bool WriteCopies::append(Chain& chain, Bytes bytes) {
  bytes = bytes.first(std::min(bytes.size(), max_size_ - chain.size));
  while (!bytes.empty()) {
    const std::size_t used = chain.size % block_bytes;
    if (used == 0 && !add_block(chain)) return false;
    const std::size_t piece = std::min(bytes.size(), block_bytes - used);
    std::memcpy(&blocks_[chain.last].bytes[used], bytes.data(), piece);
    bytes = bytes.subspan(piece);
    chain.size += piece;
  }
  return true;
}

void WriteCopies::release(std::uint32_t copy) {
  while (copy != Completion::no_copy) {
    const std::uint32_t next = std::exchange(blocks_[copy].next, first_free_);
    first_free_ = std::exchange(copy, next);
  }
}

namespace transport {

void WriteCopier::begin() {
  discard();
  is_copying_ = true;
}

void WriteCopier::add(Bytes payload) {
  if (is_copying_ && !copies_->append(chain_, payload)) discard();
}

std::uint32_t WriteCopier::finish() {
  is_copying_ = false;
  return std::exchange(chain_, {}).first;
}

void WriteCopier::discard() { copies_->release(finish()); }

}  // namespace transport
}  // namespace uroce

#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include <uroce/base/time.hpp>
#include <uroce/transport/sequence.hpp>

namespace uroce::transport {

/// When and how each unacknowledged packet was last sent. It allocates only while it holds more than it ever has.
class SendLog {
 public:
  struct Entry {
    Sequence sequence = 0;
    Time sent_at{};
    std::uint16_t bytes = 0;
    /// MRC: its place in the `EntropySet`, and whether it is waiting to be sent again.
    std::uint8_t path = 0;
    bool is_lost = false;
    bool was_resent = false;
    /// An earlier copy may still arrive, so an answer cannot be timed (Karn's rule).
    bool is_ambiguous = false;
  };

  /// Null for a PSN that carried no data, or whose place has been taken since it was acknowledged.
  Entry* find(Sequence sequence) {
    Entry& entry = slot_for(sequence);
    return entry.sequence == sequence ? &entry : nullptr;
  }

  void add(const Entry& entry, Sequence oldest) {
    if (entry.sequence - oldest >= entries_.size())
      for (const Entry& old : std::exchange(entries_, std::vector<Entry>(std::bit_ceil(entry.sequence - oldest + 1))))
        if (old.sequence >= oldest) slot_for(old.sequence) = old;
    slot_for(entry.sequence) = entry;
  }

 private:
  Entry& slot_for(Sequence sequence) { return entries_[sequence & (entries_.size() - 1)]; }

  std::vector<Entry> entries_{4};
};

}  // namespace uroce::transport

#pragma once

#include <cstdint>

#include <uroce/wire/psn.hpp>

namespace uroce::transport {

/// A PSN that does not wrap. Its low 24 bits go on the wire.
using Sequence = std::uint64_t;

/// Leaves room below, for duplicates from before the first PSN.
constexpr Sequence first_sequence(Psn psn) { return (Sequence{1} << 24) + psn.value(); }
constexpr Sequence unwrap(Psn psn, Sequence near) { return near + (psn - Psn(near)); }

struct SequenceRange {
  Sequence first = 0;
  Sequence end = 0;
};

}  // namespace uroce::transport

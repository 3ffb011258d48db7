#pragma once

#include <uroce/base/bytes.hpp>
#include <uroce/flows/collective_schedule.hpp>

namespace uroce::flows {

/// A rank's buffer in a collective: 32-bit integers, which wrap when added. Each rank's input differs with the
/// iteration and the element, and any rank can work out what the result must be.
class Operands {
 public:
  Operands(const Collective& collective, std::uint32_t rank, std::uint64_t seed, std::uint8_t* buffer)
      : collective_(collective), rank_(rank), seed_(seed), buffer_(buffer) {}

  void fill(std::uint64_t iteration);
  void add(Range range, const std::uint8_t* addends);
  /// Throws WrongData.
  void check(std::uint64_t iteration) const;

 private:
  /// Element i is first + i × step, so a sum of such lines is one too.
  struct Progression {
    std::uint32_t first = 0;
    std::uint32_t step = 0;
  };

  Progression input_of(std::uint32_t rank, std::uint64_t iteration) const;
  void check(Range range, Progression expected, std::uint64_t iteration) const;
  Range whole() const { return {0, collective_.size / 4}; }

  const Collective& collective_;
  std::uint32_t rank_;
  std::uint64_t seed_;
  std::uint8_t* buffer_;
};

}  // namespace uroce::flows

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace uroce {

/// Which of a port's lcores owns a QP. It follows from the number's low bits, which a NIC can match.
class QpOwners {
 public:
  static constexpr std::size_t max_lcores = 16;

  explicit QpOwners(std::size_t lcores) : lcores_(lcores), mask_(std::bit_ceil(lcores_) - 1) {}

  std::size_t lcores() const { return lcores_; }
  /// The bits that decide.
  std::uint32_t mask() const { return mask_; }
  std::size_t of(std::uint32_t qp) const {
    const std::uint32_t low = qp & mask_;
    return low < lcores_ ? low : low - lcores_;
  }

 private:
  std::uint32_t lcores_;
  std::uint32_t mask_;
};

}  // namespace uroce

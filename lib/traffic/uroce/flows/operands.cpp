#include "operands.hpp"

#include <fmt/format.h>

#include <uroce/flows/pattern.hpp>
#include <uroce/flows/seeded_random.hpp>

namespace uroce::flows {
namespace {

std::uint32_t element_at(const std::uint8_t* elements, std::size_t index) {
  return le32toh(load<std::uint32_t>(elements + 4 * index));
}

}  // namespace

Operands::Progression Operands::input_of(std::uint32_t rank, std::uint64_t iteration) const {
  const std::uint64_t bits = SeededRandom(seed_ + iteration, rank).next();
  return {static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32) | 1};
}

/// All of it, also where only a part is input, so that no earlier result is left to pass for a later one.
void Operands::fill(std::uint64_t iteration) {
  const Progression input = input_of(rank_, iteration);
  std::uint8_t* const buffer = buffer_;
  for (std::uint32_t i = 0, end = whole().end; i < end; ++i)
    store(buffer + 4 * std::size_t{i}, htole32(input.first + i * input.step));
}

void Operands::add(Range range, const std::uint8_t* addends) {
  std::uint8_t* const sums = buffer_ + 4 * std::size_t{range.begin};
  for (std::size_t i = 0; i < range.size(); ++i)
    store(sums + 4 * i, htole32(element_at(sums, i) + element_at(addends, i)));
}

void Operands::check(std::uint64_t iteration) const {
  using enum Collective::Kind;
  Progression sum;
  for (std::uint32_t rank = 0; rank < collective_.ranks; ++rank) {
    const Progression input = input_of(rank, iteration);
    sum = {sum.first + input.first, sum.step + input.step};
    if (collective_.kind == all_gather) check(share_of(collective_, rank), input, iteration);
    if (collective_.kind != all_to_all || rank == rank_) continue;
    const Range own = share_of(collective_, rank_);
    const std::uint32_t begin = whole().end + staging_for(collective_, rank);
    check({begin, begin + own.size()}, {input.first + (own.begin - begin) * input.step, input.step}, iteration);
  }
  if (collective_.kind == all_reduce) check(whole(), sum, iteration);
  if (collective_.kind == reduce_scatter) check(share_of(collective_, rank_), sum, iteration);
  if (collective_.kind == broadcast) check(whole(), input_of(0, iteration), iteration);
}

void Operands::check(Range range, Progression expected, std::uint64_t iteration) const {
  const auto expected_at = [&](std::uint32_t i) { return expected.first + i * expected.step; };
  std::uint32_t difference = 0;
  for (std::uint32_t i = range.begin; i < range.end; ++i) difference |= element_at(buffer_, i) ^ expected_at(i);
  for (std::uint32_t i = range.begin; difference != 0 && i < range.end; ++i)
    if (element_at(buffer_, i) != expected_at(i))
      throw WrongData(fmt::format("wrong result at rank {}, iteration {}, element {}: found {:#x}, expected {:#x}",
                                  rank_, iteration, i, element_at(buffer_, i), expected_at(i)));
}

}  // namespace uroce::flows

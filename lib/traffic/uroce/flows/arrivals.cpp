#include "arrivals.hpp"

#include <algorithm>
#include <cmath>

namespace uroce::flows {
namespace {

constexpr std::uint32_t atomic_bytes = 8;

double mean_size_of(const Load& load) {
  return std::lerp(load.sizes.mean(), atomic_bytes, load.shares[static_cast<std::size_t>(Operation::atomic)]);
}

}  // namespace

Arrivals::Arrivals(const Load& load, Time start, SeededRandom random, std::span<const Arrival> listed)
    : load_(load),
      listed_(listed),
      start_(start),
      random_(random.next(), 0),
      gap_random_(random.next(), 1),
      all_alike_(load.all_alike()),
      size_step_(load.size_step),
      mean_bits_(8 * mean_size_of(load)),
      next_(draw_message(random)) {
  next_.due = start;
  draw();
}

void Arrivals::take(std::uint32_t count) {
  taken_ += count;
  draw();
}

void Arrivals::round_sizes_to(std::uint32_t step) {
  size_step_ = step;
  next_.size = round_up(next_.size, step);
}

void Arrivals::draw() {
  if (!listed_.empty()) {
    next_ = taken_ < listed_.size() ? listed_[taken_] : Arrival{.due = never};
    return;
  }
  Time due = next_.due;
  if (load_.rate > 0 && taken_ % load_.burst == 0) {
    // A burst is due at the end of its share of time, so that a run of any length has the rate.
    bits_ += load_.poisson ? -std::log(gap_random_.share()) * mean_bits_ * load_.burst : bits_in_next_burst();
    due = start_ + Duration(std::llround(std::min(bits_ / load_.rate * 1e9, 1e18)));
  }
  if (!all_alike_) next_ = draw_message(random_);
  next_.due = due;
}

Arrival Arrivals::draw_message(SeededRandom& random) const {
  Arrival arrival;
  double left = random.share();
  for (std::size_t index = 0; index < load_.shares.size() && left > 0; ++index) {
    if (load_.shares[index] > 0) arrival.operation = static_cast<Operation>(index);
    left -= load_.shares[index];
  }
  arrival.size =
      arrival.operation == Operation::atomic ? atomic_bytes : round_up(load_.sizes.at(random.share()), size_step_);
  return arrival;
}

double Arrivals::bits_in_next_burst() const {
  const std::uint64_t messages =
      load_.count > taken_ ? std::min<std::uint64_t>(load_.burst, load_.count - taken_) : load_.burst;
  if (all_alike_) return 8.0 * next_.size * static_cast<double>(messages);
  SeededRandom ahead = random_;
  double bits = 0;
  for (std::uint64_t i = 0; i < messages; ++i) bits += 8.0 * draw_message(ahead).size;
  return bits;
}

}  // namespace uroce::flows

#pragma once

#include <uroce/flows/plan.hpp>
#include <uroce/flows/seeded_random.hpp>

namespace uroce::flows {

/// A flow's messages, one after another: what each is, and when it is due. It keeps no backlog, so a flow that falls
/// behind costs no memory.
class Arrivals {
 public:
  /// With messages `listed`, it draws none.
  Arrivals(const Load& load, Time start, SeededRandom random, std::span<const Arrival> listed = {});

  const Arrival& next() const { return next_; }
  /// How many came before `next`.
  std::uint64_t taken() const { return taken_; }
  /// More than one only where all messages are alike and there is no rate.
  void take(std::uint32_t count);
  /// In place of the load's `size_step`.
  void round_sizes_to(std::uint32_t step);

 private:
  void draw();
  Arrival draw_message(SeededRandom& random) const;
  double bits_in_next_burst() const;

  const Load& load_;
  std::span<const Arrival> listed_;
  Time start_;
  SeededRandom random_;
  SeededRandom gap_random_;
  bool all_alike_;
  std::uint32_t size_step_;
  double mean_bits_;
  /// What the rate has to have carried by the time that `next_` is due.
  double bits_ = 0;
  std::uint64_t taken_ = 0;
  Arrival next_;
};

}  // namespace uroce::flows

#pragma once

#include <uroce/link/chance.hpp>
#include <uroce/link/delay_line.hpp>

namespace uroce {

/// Loses the frames that an `ImpairedLink` with only `loss` would, but copies none, so that a benchmark through it
/// measures the recovery and not the impairment.
class LossyLink : public LinkWrapper {
 public:
  LossyLink(std::unique_ptr<Link> inner, const Impairment& impairment);

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override { return std::min(more_at_, LinkWrapper::deadline()); }

 private:
  void draw_fates(std::size_t count);

  double loss_;
  Chance outbound_;
  Chance inbound_;
  /// A bit for each of the next frames to be sent. Those that will be lost are built in `scrap_`.
  std::uint64_t doomed_ = 0;
  std::span<Frame> inner_buffers_;
  std::array<Frame, max_burst> buffers_;
  std::array<Frame, max_burst> arrived_;
  /// One for each place in a burst, because a capture still reads them.
  StagingBuffers scrap_;
  /// A full burst that has lost a frame no longer says that more may have arrived.
  Time more_at_ = never;
};

/// The cheapest link that does this harm.
std::unique_ptr<Link> impaired(std::unique_ptr<Link> inner, const Impairment& impairment);

}  // namespace uroce

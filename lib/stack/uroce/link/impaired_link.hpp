#pragma once

#include <functional>
#include <random>

#include <uroce/link/delay_line.hpp>
#include <uroce/link/impairment.hpp>

namespace uroce {

/// The random numbers for one direction of an impaired link.
struct ImpairmentRandom {
  ImpairmentRandom(const Impairment& impairment, Direction direction)
      : next(impairment.seed * 2 + static_cast<unsigned>(direction)) {}

  bool happens(double share) { return share > 0 && static_cast<double>(next() >> 11) * 0x1p-53 < share; }

  std::mt19937_64 next;
};

/// Loses, reorders, corrupts and delays frames at random, in both directions. The same seed and the same frames give
/// the same faults.
class ImpairedLink : public LinkWrapper {
 public:
  /// Returns true for a frame that is to be lost.
  using Aim = std::function<bool(Bytes frame, Direction direction)>;

  ImpairedLink(std::unique_ptr<Link> inner, const Impairment& impairment, Aim aim = {});

  /// For frames whose sender has impaired them already.
  void spare_inbound(bool spare) { spares_inbound_ = spare; }

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override;
  LinkLosses losses() const override;

 private:
  /// One direction.
  class Lane {
   public:
    Lane(const Impairment& impairment, Direction direction);

    /// How many more frames it can be given.
    std::size_t room() const { return line_.room() / 3; }
    void push(Bytes frame, Time now);
    std::span<const Frame> take(Time now, std::size_t most);
    Time deadline() const { return std::min(line_.deadline(), held_until_); }

   private:
    void release_held(Time now);

    Impairment impairment_;
    ImpairmentRandom random_;
    DelayLine line_{1 << 14};
    std::vector<std::uint8_t> altered_;
    std::vector<std::uint8_t> held_;
    Time held_until_ = never;
    unsigned overtakers_ = 0;
  };

  void push(Lane& lane, Direction direction, std::span<const Frame> frames, Time now);
  void send_due(Time now);

  Lane outbound_;
  Lane inbound_;
  Aim aim_;
  StagingBuffers staging_;
  bool spares_inbound_ = false;
  bool inner_full_ = false;
  std::uint64_t missed_ = 0;
};

/// An `ImpairedLink`, or for loss alone a faster link that loses the same frames.
std::unique_ptr<Link> impaired(std::unique_ptr<Link> inner, const Impairment& impairment);

}  // namespace uroce

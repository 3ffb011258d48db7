#pragma once

#include <uroce/wire/frame.hpp>
#include <uroce/wire/packet.hpp>

// A run is a series of frames of one size that are the same up to AckReq and the PSN, as in a stream.
namespace uroce::wire {

/// Where the parts of a run's frames lie.
struct RunLayout {
  std::uint32_t network = 0;
  std::uint32_t bth = 0;
  std::uint32_t icrc = 0;
  const IcrcMask* mask = nullptr;

  std::uint32_t icrc_of(const std::uint8_t* frame) const {
    return chosen_crc_form.compute({frame + network, frame + icrc}, *mask);
  }
  /// How many bytes before the ICRC hold all that may differ, in whole units.
  std::uint32_t tail_bytes() const { return (icrc - bth - 8 + crc::tail_unit - 1) / crc::tail_unit * crc::tail_unit; }
};

/// Stores the ICRCs of a run of at most a burst.
void seal_run(std::span<const Frame> frames, const RunLayout& layout);

/// The frames that continue a run, in a burst that has been received. All that was checked of the first frame's headers
/// holds for them too. Their IPv4 IDs may differ, because many senders count them.
class FrameRun {
 public:
  /// `frames` are at most a burst. The first has passed every check, and parsed as `packet`.
  FrameRun(std::span<const Frame> frames, const Packet& packet);

  /// The next few that continue the run and have the right ICRC. Empty at the run's end.
  std::span<const Frame> peek() {
    if (next_ == checked_end_) check_more();
    return {next_, checked_end_};
  }
  void pop(std::size_t count) { next_ += count; }
  /// The first frame that has not been taken.
  const Frame* next() const { return next_; }
  std::size_t bth_offset() const { return layout_.bth; }

  /// Turns the packet of an earlier frame of the run into that of this one.
  void parse(const Frame& frame, Packet& packet) const {
    const std::uint8_t* const network = frame.data + layout_.network;
    packet.payload = {network + (packet.payload.data() - packet.covered.data()), packet.payload.size()};
    packet.covered = {network, packet.covered.size()};
    read_psn(frame.data + layout_.bth, packet.headers);
    read_extensions(frame.data + layout_.bth, packet.headers.info(), packet.headers);
  }

 private:
  void check_more();
  const Frame* end_of_same_headers(const Frame* limit) const;
  bool differs_only_in_id(const std::uint8_t* frame) const;

  const Frame* first_;
  const Frame* next_;
  const Frame* checked_end_;
  const Frame* end_;
  RunLayout layout_;
};

}  // namespace uroce::wire

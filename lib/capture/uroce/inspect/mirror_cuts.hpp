#pragma once

#include <map>

#include <uroce/inspect/captured_frame.hpp>

namespace uroce::inspect {

/// A mirror port may cut frames to one size before they are captured, so that the file records that size as the whole
/// length. This tells such frames from those that were sent too short: nothing longer passes that port.
class MirrorCuts {
 public:
  /// For each RoCE frame, with the size that its IP header calls for.
  void observe(const CapturedFrame& frame, std::size_t claimed_size);
  /// For a frame that is shorter than it claims. Frames that follow it should have been observed too.
  bool is_cut(const CapturedFrame& frame);

 private:
  struct Port {
    std::size_t longest = 0;
    /// How many frames of about that size lack more bytes than a forgotten ICRC or FCS would explain.
    std::size_t short_frames = 0;
  };

  Port& port_of(const CapturedFrame& frame);

  std::map<std::uint32_t, Port> ports_;
};

}  // namespace uroce::inspect

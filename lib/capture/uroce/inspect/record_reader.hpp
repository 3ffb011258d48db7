#pragma once

#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>

#include <uroce/base/pinned.hpp>
#include <uroce/inspect/captured_frame.hpp>

namespace uroce::inspect {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

/// The file ends inside a record.
struct CutOff : std::exception {};
/// The file cannot be read any further, for this reason.
struct Damage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Takes the frames out of one kind of container.
class RecordReader : Pinned {
 public:
  virtual ~RecordReader() = default;
  /// Fills in a new frame as it was captured, or returns false at the end. Throws CutOff and Damage.
  virtual bool next(CapturedFrame& frame) = 0;
};

// Each throws Damage, and the last two CutOff too, for a header that they cannot read.
std::unique_ptr<RecordReader> read_pcap(File file);
std::unique_ptr<RecordReader> read_pcapng(File file);
/// Any other container that Wireshark knows. `descriptor` is of a regular file.
std::unique_ptr<RecordReader> read_through_editcap(int descriptor);

/// Whether the file starts as a pcap file, but its next records are not where pcap has them. Some vendors made the
/// records' headers longer, and kept the magic number.
bool is_pcap_dialect(int descriptor);

/// A damaged stamp may be any number, and must not overflow.
constexpr Time stamp_time(std::int64_t seconds, std::int64_t nanoseconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, UINT32_MAX)) +
         Duration(std::clamp<std::int64_t>(nanoseconds, 0, 999'999'999));
}

}  // namespace uroce::inspect

#pragma once

#include <memory>
#include <string>

#include <uroce/base/bytes.hpp>
#include <uroce/base/output_file.hpp>
#include <uroce/base/time.hpp>

struct pcap_dumper;

namespace uroce {

/// Writes Ethernet frames to a pcap file with nanosecond stamps. An earlier file stays until there is a frame.
class CaptureWriter : Pinned {
 public:
  /// `epoch` is the Unix time at which the host's clock read 0. Throws std::invalid_argument if the file cannot be
  /// written. A named pipe waits here for its reader.
  explicit CaptureWriter(const std::string& path, Duration epoch = {},
                         OutputFile::Replace replace = OutputFile::Replace::at_first_write);

  void write(Bytes frame, Time now) { write_part(frame, frame.size(), now); }
  /// For the start of a frame that had `whole_size` bytes.
  void write_part(Bytes start, std::size_t whole_size, Time now);
  /// Throws std::runtime_error if anything could not be written, as on a full disk.
  void flush();
  /// Flushes, and puts the file in its place. If no frame came to replace an earlier file, it says so on standard
  /// error.
  void commit();

 private:
  void open();

  OutputFile file_;
  Duration epoch_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> dumper_;
  std::exception_ptr failure_;
};

}  // namespace uroce

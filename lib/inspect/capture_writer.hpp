#pragma once

#include <memory>
#include <string>

#include <uroce/base/bytes.hpp>
#include <uroce/base/time.hpp>

struct pcap_dumper;

namespace uroce {

/// Writes Ethernet frames to a pcap file with nanosecond stamps.
class CaptureWriter {
 public:
  /// `epoch` is the Unix time at which the host's clock read 0. Throws std::invalid_argument if the file cannot be
  /// made.
  explicit CaptureWriter(const std::string& path, Duration epoch = {});

  void write(Bytes frame, Time now) { write_part(frame, frame.size(), now); }
  /// For the start of a frame that had `whole_size` bytes.
  void write_part(Bytes start, std::size_t whole_size, Time now);
  /// Throws std::runtime_error if anything could not be written, as on a full disk.
  void flush();

 private:
  std::string path_;
  Duration epoch_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> dumper_;
  int error_ = 0;
};

}  // namespace uroce

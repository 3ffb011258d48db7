#pragma once

#include <array>
#include <optional>
#include <string>

#include <uroce/inspect/unpacker.hpp>

namespace uroce::inspect {

/// An open input, unpacked, with the reader that its first bytes call for. Errors are std::invalid_argument.
class CaptureInput : Pinned {
 public:
  /// "-" is standard input. `name` is for messages.
  CaptureInput(const std::string& path, std::string name);

  /// All of it, for hex.
  std::string read_text();
  /// With `plain_only`, it must be pcap or pcapng, and not packed.
  void open_records(bool plain_only);
  /// As RecordReader::next.
  bool next(CapturedFrame& frame);

 private:
  /// stdio's own would cost a system call every few frames. The kernel copies faster to the start of a page.
  struct alignas(4096) ReadBuffer {
    std::array<char, 128 << 10> bytes;
  };

  void peek();
  bool is_pcap() const;
  bool is_pcapng() const;
  void unpack();
  void throw_if_unpacking_failed() const;
  std::unique_ptr<RecordReader> choose_reader(bool plain_only);
  File spooled();

  std::string name_;
  std::unique_ptr<ReadBuffer> buffer_ = std::make_unique_for_overwrite<ReadBuffer>();
  /// Of the input as it was named, if that is a regular file.
  std::optional<int> regular_file_;
  std::optional<Unpacker> unpacker_;
  File file_{nullptr, std::fclose};
  /// The first bytes of `file_`.
  std::string start_;
  std::unique_ptr<RecordReader> records_;
};

}  // namespace uroce::inspect

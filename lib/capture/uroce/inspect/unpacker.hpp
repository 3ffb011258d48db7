#pragma once

#include <string>

#include <uroce/inspect/record_reader.hpp>

struct archive;

namespace uroce::inspect {

/// Undoes gzip, zstd, lz4, xz and bzip2, and takes the file out of a zip or tar archive. Other bytes pass unchanged.
class Unpacker : Pinned {
 public:
  explicit Unpacker(File packed);

  /// The content, which must be closed before this is destroyed. It just ends where unpacking fails.
  File open();
  /// Throws CutOff or Damage if the content has ended for such a reason.
  void throw_if_failed() const;
  /// Whether Wireshark can read the packed file as it is.
  bool suits_wireshark() const;

 private:
  /// False if there is none.
  bool find_next_file();
  ssize_t read(char* to, std::size_t size);
  void note_failure();

  File packed_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  bool has_ended_ = false;
  std::string failure_;
};

}  // namespace uroce::inspect

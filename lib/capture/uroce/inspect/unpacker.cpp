#include "unpacker.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::inspect {

Unpacker::Unpacker(File packed) : packed_(std::move(packed)), archive_(archive_read_new(), archive_read_free) {
  // Not all of libarchive's, since it would run other programs for some.
  for (const auto support :
       {archive_read_support_filter_gzip, archive_read_support_filter_zstd, archive_read_support_filter_lz4,
        archive_read_support_filter_xz, archive_read_support_filter_bzip2, archive_read_support_format_zip_streamable,
        archive_read_support_format_tar, archive_read_support_format_raw, archive_read_support_format_empty})
    support(archive_.get());
  if (archive_read_open_FILE(archive_.get(), packed_.get()) != ARCHIVE_OK)
    note_failure();
  else
    has_ended_ = !find_next_file();
}

bool Unpacker::find_next_file() {
  for (archive_entry* entry = nullptr;;) {
    const int result = archive_read_next_header(archive_.get(), &entry);
    if (result == ARCHIVE_EOF) return false;
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
      note_failure();
      return false;
    }
    if (archive_entry_filetype(entry) == AE_IFREG) return true;
  }
}

void Unpacker::note_failure() {
  const char* reason = archive_error_string(archive_.get());
  failure_ = reason == nullptr ? "it cannot be unpacked" : reason;
  has_ended_ = true;
}

ssize_t Unpacker::read(char* to, std::size_t size) {
  if (has_ended_) return 0;
  const ssize_t got = archive_read_data(archive_.get(), to, size);
  if (got > 0) return got;
  has_ended_ = true;
  if (got < 0)
    note_failure();
  else if (find_next_file())
    failure_ = "the archive holds more than one file; unpack it, and name one of them";
  return 0;
}

File Unpacker::open() {
  cookie_io_functions_t functions{};
  functions.read = [](void* self, char* to, std::size_t size) { return static_cast<Unpacker*>(self)->read(to, size); };
  File file(fopencookie(this, "rb", functions), std::fclose);
  if (!file) throw_errno("cannot unpack the capture");
  return file;
}

void Unpacker::throw_if_failed() const {
  // libarchive has no code for an early end, only its words and liblzma's.
  if (failure_.find("runcated") != std::string::npos || failure_.find("No progress") != std::string::npos)
    throw CutOff();
  if (!failure_.empty()) throw Damage(failure_);
}

bool Unpacker::suits_wireshark() const {
  const int filter = archive_filter_code(archive_.get(), 0);
  const int format = archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK;
  return filter != ARCHIVE_FILTER_XZ && filter != ARCHIVE_FILTER_BZIP2 && format != ARCHIVE_FORMAT_ZIP &&
         format != ARCHIVE_FORMAT_TAR;
}

}  // namespace uroce::inspect

#include "capture_input.hpp"

#include <fmt/format.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include <cstring>
#include <ranges>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

namespace uroce::inspect {
namespace {

constexpr std::size_t max_hex_text_bytes = 64 << 20;
constexpr std::size_t max_spooled_bytes = 1 << 30;

using Piece = std::array<char, 1 << 16>;

}  // namespace

CaptureInput::CaptureInput(const std::string& path, std::string name)
    : name_(std::move(name)),
      file_(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) throw std::invalid_argument(fmt::format("cannot read {}: {}", name_, std::strerror(errno)));
  if (struct stat status{}; fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    regular_file_ = fileno(file_.get());
  std::setvbuf(file_.get(), buffer_->bytes.data(), _IOFBF, buffer_->bytes.size());
  peek();
  if (start_.empty()) throw std::invalid_argument(name_ + " is empty; give a capture, or with --hex a frame as hex");
}

void CaptureInput::peek() {
  __fsetlocking(file_.get(), FSETLOCKING_BYCALLER);
  start_.resize(4);
  start_.resize(std::fread(start_.data(), 1, start_.size(), file_.get()));
  if (std::ferror(file_.get()) != 0)
    throw std::invalid_argument(fmt::format("cannot read {}: {}", name_, std::strerror(errno)));
  for (const unsigned char byte : std::views::reverse(start_)) std::ungetc(byte, file_.get());
}

bool CaptureInput::is_pcap() const {
  return start_ == "\xD4\xC3\xB2\xA1" || start_ == "\xA1\xB2\xC3\xD4" || start_ == "\x4D\x3C\xB2\xA1" ||
         start_ == "\xA1\xB2\x3C\x4D";
}

bool CaptureInput::is_pcapng() const { return start_ == "\n\r\r\n"; }

/// A plain capture is left as it is, so that it is not copied, and a live pipe's frames show as they come.
void CaptureInput::unpack() {
  if (is_pcap() || is_pcapng()) return;
  file_ = unpacker_.emplace(std::move(file_)).open();
  peek();
}

void CaptureInput::throw_if_unpacking_failed() const {
  if (unpacker_) unpacker_->throw_if_failed();
}

std::string CaptureInput::read_text() try {
  unpack();
  if (is_pcap() || is_pcapng()) throw std::invalid_argument(name_ + " is a capture, not text; leave out --hex");
  std::string text;
  Piece piece{};
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file_.get())) {
    text.append(piece.data(), size);
    if (text.size() > max_hex_text_bytes)
      throw std::invalid_argument(fmt::format("{} is more than {} of text; make a capture of it with text2pcap", name_,
                                              format_size(max_hex_text_bytes)));
  }
  throw_if_unpacking_failed();
  return text;
} catch (const CutOff&) {
  throw std::invalid_argument(name_ + " is compressed, and cut off; copy it again");
} catch (const Damage& damage) {
  throw std::invalid_argument(fmt::format("cannot read {}: {}", name_, printable(damage.what())));
}

/// editcap must be able to seek.
File CaptureInput::spooled() {
  File copy(std::tmpfile(), std::fclose);
  if (!copy) throw_errno("cannot make a temporary file");
  Piece piece{};
  std::size_t total = 0;
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file_.get())) {
    total += size;
    if (total > max_spooled_bytes)
      throw Damage(fmt::format("over {} of another format must be an unpacked file", format_size(max_spooled_bytes)));
    if (std::fwrite(piece.data(), 1, size, copy.get()) != size || std::fflush(copy.get()) != 0)
      throw_errno("cannot write a temporary file");
  }
  if (total == 0) throw_if_unpacking_failed();
  return copy;
}

std::unique_ptr<RecordReader> CaptureInput::choose_reader(bool plain_only) {
  if (!plain_only) unpack();
  if (is_pcapng()) return read_pcapng(std::move(file_));
  if (plain_only || (is_pcap() && !(regular_file_ && is_pcap_dialect(*regular_file_))))
    return read_pcap(std::move(file_));
  if (regular_file_ && (!unpacker_ || unpacker_->suits_wireshark())) return read_through_editcap(*regular_file_);
  return read_through_editcap(fileno(spooled().get()));
}

void CaptureInput::open_records(bool plain_only) {
  const auto refusal = [&](std::string_view reason) {
    return std::invalid_argument(
        fmt::format("{} is not a pcap or pcapng capture, or its header is damaged; text with hex needs --hex ({})",
                    name_, printable(reason)));
  };
  try {
    records_ = choose_reader(plain_only);
  } catch (const CutOff&) {
    throw refusal("it ends too early");
  } catch (const Damage& damage) {
    throw refusal(damage.what());
  }
}

bool CaptureInput::next(CapturedFrame& frame) {
  try {
    if (records_->next(frame)) return true;
  } catch (const CutOff&) {
    throw_if_unpacking_failed();
    throw;
  }
  throw_if_unpacking_failed();
  return false;
}

}  // namespace uroce::inspect

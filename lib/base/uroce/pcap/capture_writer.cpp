#include "capture_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pcap/pcap.h>

#include <stdexcept>
#include <system_error>

#include <uroce/base/text.hpp>

namespace uroce {
namespace {

constexpr std::size_t snap_length = 65535;

std::string checked_capture_name(const std::string& path) {
  if (path == "-") throw std::invalid_argument("standard output carries the results; give the capture a file name");
  return path;
}

std::exception_ptr incomplete_capture(const OutputFile& file) {
  const std::error_code cause(errno, std::generic_category());
  return std::make_exception_ptr(
      std::system_error(cause, fmt::format("the capture {} is incomplete", printable(file.path().native()))));
}

}  // namespace

CaptureWriter::CaptureWriter(const std::string& path, Duration epoch, OutputFile::Replace replace)
    : file_(checked_capture_name(path), replace), epoch_(epoch), dumper_(nullptr, pcap_dump_close) {
  // Now, because waiting for a pipe's reader at the first frame would stall an lcore.
  if (!file_.is_regular()) open();
}

void CaptureWriter::open() {
  if (dumper_ || failure_) return;
  try {
    const std::unique_ptr<pcap_t, void (*)(pcap_t*)> format(
        pcap_open_dead_with_tstamp_precision(DLT_EN10MB, snap_length, PCAP_TSTAMP_PRECISION_NANO), pcap_close);
    if (std::FILE* stream = fdopen(fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0), "w"))
      dumper_.reset(pcap_dump_fopen(format.get(), stream));
    if (!dumper_) failure_ = incomplete_capture(file_);
  } catch (const std::system_error&) {
    failure_ = std::current_exception();
  }
}

void CaptureWriter::write_part(Bytes start, std::size_t whole_size, Time now) {
  open();
  if (failure_) return;
  const auto [seconds, nanoseconds] = std::div((epoch_ + now).count(), std::int64_t{1'000'000'000});
  const pcap_pkthdr header{{seconds, nanoseconds},
                           static_cast<std::uint32_t>(std::min(start.size(), snap_length)),
                           static_cast<std::uint32_t>(whole_size)};
  pcap_dump(reinterpret_cast<u_char*>(dumper_.get()), &header, start.data());
  if (ferror_unlocked(pcap_dump_file(dumper_.get())) != 0) failure_ = incomplete_capture(file_);
}

void CaptureWriter::flush() {
  if (!file_.has_old_content()) open();
  if (!failure_ && dumper_ && pcap_dump_flush(dumper_.get()) != 0) failure_ = incomplete_capture(file_);
  if (failure_) std::rethrow_exception(failure_);
}

void CaptureWriter::commit() {
  flush();
  if (dumper_)
    file_.commit();
  else
    fmt::print(stderr, "uroce: {} is left as it was, because there was no frame to put in it\n",
               printable(file_.path().native()));
}

}  // namespace uroce

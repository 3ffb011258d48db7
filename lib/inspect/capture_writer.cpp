#include "capture_writer.hpp"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include <stdexcept>
#include <system_error>

#include <uroce/base/text.hpp>

namespace uroce {
namespace {

constexpr std::size_t snap_length = 65535;

}  // namespace

CaptureWriter::CaptureWriter(const std::string& path, Duration epoch)
    : path_(printable(path)), epoch_(epoch), dumper_(nullptr, pcap_dump_close) {
  if (path == "-") throw std::invalid_argument("standard output carries the results; give the capture a file name");
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> format(
      pcap_open_dead_with_tstamp_precision(DLT_EN10MB, snap_length, PCAP_TSTAMP_PRECISION_NANO), pcap_close);
  dumper_.reset(pcap_dump_open(format.get(), path.c_str()));
  if (!dumper_)
    throw std::invalid_argument(fmt::format("cannot write the capture {}", printable(pcap_geterr(format.get()))));
}

void CaptureWriter::write_part(Bytes start, std::size_t whole_size, Time now) {
  if (error_ != 0) return;
  const auto [seconds, nanoseconds] = std::div((epoch_ + now).count(), std::int64_t{1'000'000'000});
  const pcap_pkthdr header{{seconds, nanoseconds},
                           static_cast<std::uint32_t>(std::min(start.size(), snap_length)),
                           static_cast<std::uint32_t>(whole_size)};
  pcap_dump(reinterpret_cast<u_char*>(dumper_.get()), &header, start.data());
  if (ferror_unlocked(pcap_dump_file(dumper_.get())) != 0) error_ = errno;
}

void CaptureWriter::flush() {
  if (error_ == 0 && pcap_dump_flush(dumper_.get()) != 0) error_ = errno;
  if (error_ != 0)
    throw std::system_error(error_, std::generic_category(), fmt::format("the capture {} is incomplete", path_));
}

}  // namespace uroce

#include "capture_reader.hpp"

#include <fmt/format.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/wire/ethernet.hpp>

namespace uroce::inspect {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

/// libpcap has one message for an empty file, a folder and a short header, so the first byte is tried here.
File open_with_content(const std::string& path, const std::string& name) {
  File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose);
  if (file && std::ungetc(std::fgetc(file.get()), file.get()) != EOF) return file;
  if (file && std::feof(file.get()) != 0)
    throw std::invalid_argument(fmt::format("{} is empty; give a pcap or pcapng capture", name));
  throw std::invalid_argument(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
}

/// A damaged stamp may be any number, and must not overflow.
Time time_of(const timeval& stamp) {
  return std::chrono::seconds(std::clamp<std::int64_t>(stamp.tv_sec, 0, UINT32_MAX)) +
         Duration(std::clamp<std::int64_t>(stamp.tv_usec, 0, 999'999'999));
}

}  // namespace

CaptureReader::CaptureReader(const std::string& path)
    : name_(path == "-" ? "standard input" : '"' + printable(path) + '"'), capture_(nullptr, pcap_close) {
  File file = open_with_content(path, name_);
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  FILE* stream = file.release();  // libpcap owns it, unless it fails
  capture_.reset(pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!capture_) {
    file.reset(stream);
    throw std::invalid_argument(
        fmt::format("{} is not a pcap or pcapng capture, or its header is damaged: {}", name_, error.data()));
  }
  const int type = pcap_datalink(capture_.get());
  if (type != DLT_EN10MB && type != DLT_LINUX_SLL && type != DLT_LINUX_SLL2)
    throw std::invalid_argument(fmt::format("{} holds frames of the type \"{}\"; capture on an Ethernet interface",
                                            name_, pcap_datalink_val_to_description_or_dlt(type)));
}

std::optional<CapturedFrame> CaptureReader::next() {
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* data = nullptr;
  const int result = pcap_next_ex(capture_.get(), &header, &data);
  if (result == PCAP_ERROR_BREAK) return std::nullopt;
  ++count_;
  if (result != 1)
    throw std::invalid_argument(
        fmt::format("{} cannot be read from frame {} on: {}", name_, count_, pcap_geterr(capture_.get())));
  CapturedFrame frame{count_, time_of(header->ts), {data, header->caplen}, std::max(header->len, header->caplen)};
  if (pcap_datalink(capture_.get()) != DLT_EN10MB) uncook(frame);
  return frame;
}

void CaptureReader::uncook(CapturedFrame& frame) {
  struct Layout {
    std::size_t size, address, protocol;
  };
  const Layout layout =
      pcap_datalink(capture_.get()) == DLT_LINUX_SLL
          ? Layout{SLL_HDR_LEN, offsetof(sll_header, sll_addr), offsetof(sll_header, sll_protocol)}
          : Layout{SLL2_HDR_LEN, offsetof(sll2_header, sll2_addr), offsetof(sll2_header, sll2_protocol)};
  const std::size_t missing = frame.original_size - frame.bytes.size();
  uncooked_.clear();
  if (frame.bytes.size() >= layout.size) {
    uncooked_.resize(wire::ethernet_bytes + frame.bytes.size() - layout.size);
    wire::write_ethernet(uncooked_.data(), {.source = load<MacAddress>(&frame.bytes[layout.address]),
                                            .type = load_be16(&frame.bytes[layout.protocol])});
    std::ranges::copy(frame.bytes.subspan(layout.size), uncooked_.begin() + wire::ethernet_bytes);
  }
  frame.bytes = uncooked_;
  frame.original_size = uncooked_.size() + missing;
}

}  // namespace uroce::inspect

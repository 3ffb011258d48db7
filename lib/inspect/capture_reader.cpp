#include "capture_reader.hpp"

#include <fmt/format.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>
#include <stdexcept>

#include <uroce/base/text.hpp>

#include "link_guess.hpp"

namespace uroce::inspect {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

constexpr std::size_t max_hex_text_bytes = 64 << 20;

struct Packing {
  std::string_view magic;
  std::string_view name;
  std::string_view unpack;
};

constexpr std::array packings{
    Packing{"\x1F\x8B", "gzip", "zcat"},          Packing{"\x28\xB5\x2F\xFD", "zstd", "zstdcat"},
    Packing{"\xFD\x37zX", "xz", "xzcat"},         Packing{"BZh", "bzip2", "bzcat"},
    Packing{"\x04\x22\x4D\x18", "lz4", "lz4cat"}, Packing{"PK\x03\x04", "zip", "unzip -p"},
};

constexpr std::array<std::string_view, 5> capture_magics{"\xD4\xC3\xB2\xA1", "\xA1\xB2\xC3\xD4", "\x4D\x3C\xB2\xA1",
                                                         "\xA1\xB2\x3C\x4D", "\n\r\r\n"};

/// libpcap has one message for an empty file, a folder and a compressed file, so the first bytes are tried here.
File open_with_content(const std::string& path, const std::string& name, bool hex, std::span<char> buffer) {
  File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string start(4, '\0');
  if (file) {
    std::setvbuf(file.get(), buffer.data(), _IOFBF, buffer.size());
    __fsetlocking(file.get(), FSETLOCKING_BYCALLER);
    start.resize(std::fread(start.data(), 1, start.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0)
    throw std::invalid_argument(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
  if (start.empty())
    throw std::invalid_argument(
        fmt::format("{} is empty; give {}", name, hex ? "a frame as hex" : "a pcap or pcapng capture"));
  for (const Packing& packing : packings)
    if (start.starts_with(packing.magic))
      throw std::invalid_argument(
          fmt::format("{} is compressed with {}; unpack it, or pipe it in, as in `{} FILE | uroce decode -`", name,
                      packing.name, packing.unpack));
  if (hex && std::ranges::count(capture_magics, start) != 0)
    throw std::invalid_argument(fmt::format("{} is a capture, not text; leave out --hex", name));
  for (const unsigned char byte : std::views::reverse(start)) std::ungetc(byte, file.get());
  return file;
}

std::string whole_text(FILE* file, const std::string& name) {
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file)) {
    text.append(piece.data(), size);
    if (text.size() > max_hex_text_bytes)
      throw std::invalid_argument(fmt::format("{} is more than {} of text; make a capture of it with text2pcap", name,
                                              format_size(max_hex_text_bytes)));
  }
  return text;
}

/// A short word with a dot or a slash is a mistyped path rather than a frame.
bool is_hex_itself(const std::string& argument) {
  std::error_code absent;
  if (argument == "-" || std::filesystem::exists(argument, absent)) return false;
  return argument.size() > 64 || argument.find_first_of("./") == std::string::npos;
}

LinkHeader link_header_of(int type, const std::string& name) {
  switch (type) {
    case DLT_EN10MB:
      return LinkHeader::ethernet;
    case DLT_LINUX_SLL:
      return LinkHeader::cooked_v1;
    case DLT_LINUX_SLL2:
      return LinkHeader::cooked_v2;
    case DLT_NULL:
    case DLT_LOOP:
      return LinkHeader::loopback;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
      return LinkHeader::none;
    default:
      throw std::invalid_argument(fmt::format("{} holds frames of the type \"{}\"; capture on an Ethernet interface",
                                              name, pcap_datalink_val_to_description_or_dlt(type)));
  }
}

/// libpcap reads a pcapng file only while its interfaces are alike.
std::string_view way_out_of(std::string_view error) {
  if (error.find("different from the snapshot length") != std::string_view::npos)
    return "; rewrite it with `editcap -F pcap FILE NEW`";
  if (error.find("different from the type") != std::string_view::npos)
    return "; take one interface with `tshark -r FILE -Y frame.interface_id==0 -F pcap -w NEW`";
  return "";
}

/// The usual frame, with nothing to unwrap and no port to find.
bool is_plain_roce(const CapturedFrame& frame) {
  wire::Ethernet ethernet;
  if (frame.wrapping.link != LinkHeader::ethernet || !wire::parse_ethernet(frame.bytes, ethernet)) return false;
  const std::optional<UdpDatagram> udp = udp_in(ethernet);
  return udp && udp->destination_port == wire::roce_udp_port;
}

/// A damaged stamp may be any number, and must not overflow.
Time time_of(const timeval& stamp) {
  return std::chrono::seconds(std::clamp<std::int64_t>(stamp.tv_sec, 0, UINT32_MAX)) +
         Duration(std::clamp<std::int64_t>(stamp.tv_usec, 0, 999'999'999));
}

}  // namespace

void CaptureReader::Closer::operator()(pcap* capture) const { pcap_close(capture); }

CaptureReader::CaptureReader(const std::string& path, const CaptureOptions& options)
    : name_(path == "-" ? "standard input" : '"' + printable(path) + '"'),
      options_(options),
      capture_(nullptr, Closer{std::make_unique_for_overwrite<ReadBuffer>()}),
      ports_(options.udp_port) {
  if (options.hex && is_hex_itself(path)) {
    name_ = "the argument (which names no file)";
    hex_ = parse_hex_frames(path, name_);
    return;
  }
  File file = open_with_content(path, name_, options.hex, capture_.get_deleter().buffer->bytes);
  if (options.hex) {
    hex_ = parse_hex_frames(whole_text(file.get(), name_), name_);
    return;
  }
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  FILE* stream = file.release();  // libpcap owns it, unless it fails
  capture_.reset(pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!capture_) {
    file.reset(stream);
    throw std::invalid_argument(
        fmt::format("{} is not a pcap or pcapng capture, or its header is damaged: {}; text with hex needs --hex, and "
                    "`editcap -F pcap FILE NEW` converts other formats",
                    name_, error.data()));
  }
  link_ = link_header_of(pcap_datalink(capture_.get()), name_);
}

std::optional<CapturedFrame> CaptureReader::next() {
  std::optional<CapturedFrame> frame = capture_ ? next_of_capture() : next_of_hex();
  if (!frame) return frame;
  frame->number = ++count_;
  if (!options_.hex && is_plain_roce(*frame)) return frame;
  frame->udp_port = options_.udp_port;
  if (!unwrapper_.unwrap(*frame)) ++too_deep_;
  if (options_.hex) take_short_frame_as_cut(*frame);
  ports_.look_at(*frame);
  return frame;
}

std::optional<CapturedFrame> CaptureReader::next_of_capture() {
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* data = nullptr;
  const int result = pcap_next_ex(capture_.get(), &header, &data);
  if (result == 1)
    return CapturedFrame{.time = time_of(header->ts),
                         .bytes = {data, header->caplen},
                         .original_size = std::max(header->len, header->caplen),
                         .wrapping = {.link = link_}};
  if (result == PCAP_ERROR_BREAK) return std::nullopt;
  if (std::feof(pcap_file(capture_.get())) != 0) {
    warning_ = fmt::format("{} is cut off in the middle of frame {}; all before that was read", name_, count_ + 1);
    return std::nullopt;
  }
  const std::string_view error = pcap_geterr(capture_.get());
  throw std::invalid_argument(
      fmt::format("{} cannot be read from frame {} on: {}{}", name_, count_ + 1, error, way_out_of(error)));
}

std::optional<CapturedFrame> CaptureReader::next_of_hex() {
  if (count_ == hex_.size()) return std::nullopt;
  const HexFrame& frame = hex_[count_];
  return CapturedFrame{.time = frame.time,
                       .bytes = frame.bytes,
                       .original_size = frame.bytes.size(),
                       .wrapping = {.link = guess_link_header(frame.bytes).value_or(LinkHeader::ethernet)}};
}

std::vector<std::string> CaptureReader::notes() const {
  std::vector<std::string> notes = ports_.notes();
  if (too_deep_ != 0)
    notes.push_back(fmt::format("left out {} frame{} with more than {} VLAN tags or {} tunnels in one another",
                                too_deep_, too_deep_ == 1 ? "" : "s", Unwrapper::max_tags, Unwrapper::max_mirrors));
  const auto is_recognised = [](const HexFrame& frame) { return guess_link_header(frame.bytes).has_value(); };
  if (options_.hex && std::ranges::none_of(hex_, is_recognised))
    notes.emplace_back("the hex must start at an Ethernet or IP header, and this seems not to");
  return notes;
}

}  // namespace uroce::inspect

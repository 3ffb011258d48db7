#include <pcap/pcap.h>
#include <unistd.h>

#include <array>

#include "record_reader.hpp"

namespace uroce::inspect {
namespace {

class PcapReader final : public RecordReader {
 public:
  explicit PcapReader(File file) {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    capture_.reset(pcap_fopen_offline_with_tstamp_precision(file.get(), PCAP_TSTAMP_PRECISION_NANO, error.data()));
    if (!capture_) throw Damage(error.data());
    stream_ = file.release();
    link_type_ = pcap_datalink(capture_.get());
  }

  bool next(CapturedFrame& frame) override {
    pcap_pkthdr* header = nullptr;
    const std::uint8_t* data = nullptr;
    const int result = pcap_next_ex(capture_.get(), &header, &data);
    if (result == PCAP_ERROR_BREAK) return false;
    if (result != 1 && std::feof(stream_) != 0) throw CutOff();
    if (result != 1) throw Damage(pcap_geterr(capture_.get()));
    frame.number = ++count_;
    frame.time = stamp_time(header->ts.tv_sec, header->ts.tv_usec);
    frame.bytes = {data, header->caplen};
    frame.original_size = std::max(header->len, header->caplen);
    frame.link_type = link_type_;
    return true;
  }

 private:
  std::unique_ptr<pcap_t, void (*)(pcap_t*)> capture_{nullptr, pcap_close};
  /// libpcap owns it.
  FILE* stream_ = nullptr;
  std::uint16_t link_type_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<RecordReader> read_pcap(File file) { return std::make_unique<PcapReader>(std::move(file)); }

bool is_pcap_dialect(int descriptor) {
  constexpr std::uint32_t magic = 0xA1B2C3D4;
  constexpr std::uint32_t longest_frame = 1 << 18;
  std::array<std::uint32_t, 4> words{};  // of a record: seconds, microseconds, captured size, original size
  const auto read_at = [&](off_t offset) { return pread(descriptor, words.data(), sizeof words, offset) == 16; };
  if (!read_at(0) || (words[0] != magic && words[0] != __builtin_bswap32(magic))) return false;
  const auto word = [&, swaps = words[0] != magic](std::size_t at) {
    return swaps ? __builtin_bswap32(words[at]) : words[at];
  };
  off_t offset = sizeof(pcap_file_header);
  for (unsigned record = 0; record < 4 && read_at(offset); ++record, offset += 16 + off_t{word(2)})
    if (word(1) >= 1'000'000 || word(2) > word(3) || word(3) > longest_frame || (word(2) == 0 && word(3) != 0))
      return record != 0;
  return false;
}

}  // namespace uroce::inspect

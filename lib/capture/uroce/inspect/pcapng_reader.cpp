// libpcap reads pcapng only while all interfaces are alike, and does not tell which one a frame came from.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "record_reader.hpp"

namespace uroce::inspect {
namespace {

namespace block_type {
constexpr std::uint32_t section = 0x0A0D0D0A;
constexpr std::uint32_t interface = 1;
constexpr std::uint32_t obsolete_packet = 2;
constexpr std::uint32_t simple_packet = 3;
constexpr std::uint32_t enhanced_packet = 6;
/// Journal entries, system calls and custom blocks hold no frame, but Wireshark gives each a number.
constexpr std::array<std::uint32_t, 6> numbered{9, 0x204, 0x216, 0x221, 0xBAD, 0x40000BAD};
}  // namespace block_type

class PcapngReader final : public RecordReader {
 public:
  explicit PcapngReader(File file) : file_(std::move(file)) {
    if (!read_block()) throw CutOff();
    if (type_ != block_type::section) throw Damage("it does not start with a section header");
  }

  bool next(CapturedFrame& frame) override {
    while (read_block()) {
      if (type_ == block_type::enhanced_packet || type_ == block_type::obsolete_packet) {
        take_packet(frame);
        return true;
      }
      if (type_ == block_type::simple_packet) {
        take_simple_packet(frame);
        return true;
      }
      if (type_ == block_type::section) interfaces_.clear();
      if (type_ == block_type::interface) add_interface();
      count_ += std::ranges::count(block_type::numbered, type_);
    }
    return false;
  }

 private:
  static constexpr std::uint32_t byte_order_magic = 0x1A2B3C4D;
  /// The type and the length in front of the body, and the length again behind it.
  static constexpr std::size_t framing_bytes = 12;
  static constexpr std::size_t max_block_bytes = 128 << 20;
  static constexpr std::size_t max_interfaces = 1 << 16;

  struct Interface {
    std::uint16_t link_type = 0;
    std::uint32_t snap_length = 0;
    std::uint64_t ticks_per_second = 1'000'000;
    std::int64_t offset_seconds = 0;
  };

  template <typename Number>
  Number ordered(const std::uint8_t* from) const {
    auto bytes = load<std::array<std::uint8_t, sizeof(Number)>>(from);
    if (swaps_) std::ranges::reverse(bytes);
    return load<Number>(bytes.data());
  }

  Bytes part(std::size_t offset, std::size_t size) const {
    if (offset + size > body_.size())
      throw Damage(fmt::format("a block of type {} is too short for its content", type_));
    return body_.subspan(offset, size);
  }

  template <typename Number>
  Number field(std::size_t offset) const {
    return ordered<Number>(part(offset, sizeof(Number)).data());
  }

  /// False if the file ends just before these bytes, where it `may_end`.
  bool read(std::uint8_t* to, std::size_t size, bool may_end) {
    const std::size_t got = std::fread(to, 1, size, file_.get());
    if (got == size) return true;
    if (std::ferror(file_.get()) != 0) throw Damage(std::strerror(errno));
    if (got != 0 || !may_end) throw CutOff();
    return false;
  }

  bool read_block() {
    std::array<std::uint8_t, framing_bytes> head{};
    if (!read(head.data(), head.size(), true)) return false;
    type_ = ordered<std::uint32_t>(head.data());
    if (type_ == block_type::section) {
      swaps_ = load<std::uint32_t>(&head[8]) != byte_order_magic;
      if (ordered<std::uint32_t>(&head[8]) != byte_order_magic) throw Damage("a section has no byte-order magic");
    }
    const std::size_t length = ordered<std::uint32_t>(&head[4]);
    if (length < framing_bytes || length > max_block_bytes)
      throw Damage(fmt::format("a block has the impossible length {}", length));
    const std::size_t size = (length + 3) / 4 * 4 - framing_bytes;
    if (buffer_.size() < size + 4) buffer_.resize(size + 4);
    std::memcpy(buffer_.data(), &head[8], 4);
    read(buffer_.data() + 4, size, false);
    if (const std::size_t again = ordered<std::uint32_t>(&buffer_[size]); (again + 3) / 4 != (length + 3) / 4)
      throw Damage(fmt::format("a block starts with the length {}, and ends with {}", length, again));
    body_ = Bytes(buffer_).first(size);
    return true;
  }

  static std::uint64_t ticks_of(std::uint8_t resolution) {
    const unsigned base = (resolution & 0x80) != 0 ? 2 : 10;
    std::uint64_t ticks = 1;
    for (unsigned power = resolution & 0x7FU; power > 0; --power)
      if (__builtin_mul_overflow(ticks, base, &ticks)) throw Damage("an interface has an impossible time resolution");
    return ticks;
  }

  void add_interface() {
    constexpr std::uint16_t resolution_option = 9;
    constexpr std::uint16_t offset_option = 14;
    if (interfaces_.size() == max_interfaces) throw Damage(fmt::format("it has over {} interfaces", max_interfaces));
    Interface interface{field<std::uint16_t>(0), field<std::uint32_t>(4)};
    for (std::size_t at = 8; at < body_.size() && field<std::uint16_t>(at) != 0;) {
      const auto option = field<std::uint16_t>(at);
      const std::size_t size = field<std::uint16_t>(at + 2);
      if (option == resolution_option && size == 1) interface.ticks_per_second = ticks_of(field<std::uint8_t>(at + 4));
      if (option == offset_option && size == 8)
        interface.offset_seconds = std::clamp(field<std::int64_t>(at + 4), -(1L << 40), 1L << 40);
      at += 4 + (size + 3) / 4 * 4;
    }
    interfaces_.push_back(interface);
  }

  const Interface& start_frame(CapturedFrame& frame, std::uint32_t index) {
    if (index >= interfaces_.size()) throw Damage(fmt::format("its interface {} is described nowhere", index));
    frame.number = ++count_;
    frame.link_type = interfaces_[index].link_type;
    frame.wrapping.capture_interface = index;
    return interfaces_[index];
  }

  void take_packet(CapturedFrame& frame) {
    const Interface& interface =
        start_frame(frame, type_ == block_type::enhanced_packet ? field<std::uint32_t>(0) : field<std::uint16_t>(0));
    const std::uint64_t ticks = (std::uint64_t{field<std::uint32_t>(4)} << 32) | field<std::uint32_t>(8);
    const auto seconds = static_cast<std::int64_t>(std::min(ticks / interface.ticks_per_second, 1UL << 41));
    const double fraction =
        static_cast<double>(ticks % interface.ticks_per_second) / static_cast<double>(interface.ticks_per_second);
    frame.time = time_ = stamp_time(seconds + interface.offset_seconds, std::llrint(fraction * 1e9));
    frame.bytes = part(20, field<std::uint32_t>(12));
    frame.original_size = std::max<std::size_t>(field<std::uint32_t>(16), frame.bytes.size());
  }

  /// It has neither a time nor a captured size.
  void take_simple_packet(CapturedFrame& frame) {
    const std::uint32_t snap_length = start_frame(frame, 0).snap_length;
    const auto size = field<std::uint32_t>(0);
    frame.time = time_;
    frame.bytes = part(4, snap_length == 0 ? size : std::min(size, snap_length));
    frame.original_size = size;
  }

  File file_;
  bool swaps_ = false;
  std::vector<Interface> interfaces_;
  std::vector<std::uint8_t> buffer_;
  std::uint32_t type_ = 0;
  Bytes body_;
  std::uint64_t count_ = 0;
  Time time_{};
};

}  // namespace

std::unique_ptr<RecordReader> read_pcapng(File file) { return std::make_unique<PcapngReader>(std::move(file)); }

}  // namespace uroce::inspect

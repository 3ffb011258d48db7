#include "capture_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/wire/cm_message.hpp>

#include "dissection.hpp"
#include "link_guess.hpp"
#include "link_type.hpp"

namespace uroce::inspect {
namespace {

constexpr std::size_t frames_read_ahead = 256;

/// A short word with a dot or a slash is a mistyped path rather than a frame.
bool is_hex_itself(const std::string& argument) {
  std::error_code absent;
  if (argument == "-" || std::filesystem::exists(argument, absent)) return false;
  return argument.size() > 64 || argument.find_first_of("./") == std::string::npos;
}

struct RoceOutline {
  std::size_t claimed_size = 0;
  /// From the BTH on, as far as it is there.
  Bytes transport{};
};

std::optional<RoceOutline> outline_of(const CapturedFrame& frame) {
  wire::Ethernet ethernet;
  if (!wire::parse_ethernet(frame.bytes, ethernet)) return std::nullopt;
  const Bytes packet = ethernet.payload;
  const std::size_t size = frame.bytes.size() - packet.size() + claimed_packet_size(ethernet.type, packet);
  if (ethernet.type == wire::ether_type::roce_v1)
    return RoceOutline{size, packet.subspan(std::min(packet.size(), wire::ipv6_bytes))};
  const std::optional<UdpDatagram> udp = udp_in(ethernet);
  if (!udp || udp->destination_port != frame.udp_port) return std::nullopt;
  return RoceOutline{size, udp->payload};
}

}  // namespace

CaptureReader::CaptureReader(const std::string& path, const CaptureOptions& options)
    : name_(path == "-" ? "standard input" : '"' + printable(path) + '"'), options_(options), ports_(options.udp_port) {
  if (options.hex && is_hex_itself(path)) {
    name_ = "the argument (which names no file)";
    hex_ = parse_hex_frames(path, name_);
  } else if (options.hex) {
    hex_ = parse_hex_frames(CaptureInput(path, name_).read_text(), name_);
  } else {
    input_ = std::make_unique<CaptureInput>(path, name_);
    input_->open_records(options.plain_only);
  }
}

std::optional<CapturedFrame> CaptureReader::next() {
  if (!held_.empty()) return release();
  std::optional<CapturedFrame> frame(std::in_place);
  if (!read(*frame)) {
    if (!error_.empty()) throw std::invalid_argument(error_);
    return std::nullopt;
  }
  const std::size_t claimed_size = prepare(*frame);
  if (claimed_size <= frame->original_size) return frame;
  hold(*frame, claimed_size);
  return release();
}

void CaptureReader::hold(const CapturedFrame& frame, std::size_t claimed_size) {
  held_.push_back({frame, {frame.bytes.begin(), frame.bytes.end()}, claimed_size});
}

CapturedFrame CaptureReader::release() {
  if (Held& held = held_.front(); held.claimed_size > held.frame.original_size) {
    for (CapturedFrame later; held_.size() < frames_read_ahead && read(later); later = {}) hold(later, prepare(later));
    if (cuts_.is_cut(held.frame)) held.frame.original_size = held.claimed_size;
  }
  CapturedFrame frame = held_.front().frame;
  frame.bytes = released_ = std::move(held_.front().bytes);
  held_.pop_front();
  return frame;
}

bool CaptureReader::read(CapturedFrame& frame) {
  if (has_ended_) return false;
  has_ended_ = !(input_ ? read_record(frame) : read_hex(frame));
  if (count_ == 0) start_ = frame.time;
  if (!has_ended_)
    count_ = frame.number;
  else if (error_.empty() && !has_read_any_ && !unread_.empty())
    error_ = fmt::format("{} holds frames of the type \"{}\", and no RoCE in them; capture on an Ethernet interface",
                         name_, link_type_name(unread_.begin()->first));
  return !has_ended_;
}

bool CaptureReader::read_record(CapturedFrame& frame) {
  try {
    if (!input_->next(frame)) return false;
    apply_link_type(frame);
    return true;
  } catch (const CutOff&) {
    warning_ = fmt::format("{} is cut off in the middle of frame {}; all before that was read", name_, count_ + 1);
  } catch (const Damage& damage) {
    error_ = fmt::format("{} cannot be read from frame {} on: {}", name_, count_ + 1, printable(damage.what()));
  }
  return false;
}

bool CaptureReader::read_hex(CapturedFrame& frame) {
  if (count_ == hex_.size()) return false;
  const HexFrame& text = hex_[count_];
  frame = {.number = count_ + 1,
           .time = text.time,
           .bytes = text.bytes,
           .original_size = text.bytes.size(),
           .wrapping = {.link = guess_link_header(text.bytes).value_or(LinkHeader::ethernet)}};
  return true;
}

std::size_t CaptureReader::prepare(CapturedFrame& frame) {
  const LinkHeader link = frame.wrapping.link;
  if (link == LinkHeader::infiniband) {
    frame.wrapping.has_ethernet = false;
    has_read_any_ = true;
    look_at_opcode(frame);
    return 0;
  }
  // The usual frame has nothing to unwrap and no port to find.
  std::optional<RoceOutline> roce = link == LinkHeader::ethernet && input_ ? outline_of(frame) : std::nullopt;
  if (!roce) {
    unwrap(frame);
    roce = outline_of(frame);
  }
  if (!roce && (link == LinkHeader::other || link == LinkHeader::wireless))
    ++unread_[frame.link_type];
  else
    has_read_any_ = true;
  if (!roce) return 0;
  cuts_.observe(frame, roce->claimed_size);
  if (roce->transport.size() >= wire::bth_bytes) {
    const std::uint8_t opcode = wire::BthView(roce->transport).opcode();
    if (is_in_vendor_range(opcode) || opcode == wire::cm_opcode) look_at_opcode(frame);
  }
  return roce->claimed_size;
}

void CaptureReader::unwrap(CapturedFrame& frame) {
  frame.udp_port = options_.udp_port;
  unwrapper_.unwrap(frame);
  if (options_.hex) take_short_frame_as_cut(frame);
  ports_.look_at(frame);
}

void CaptureReader::look_at_opcode(CapturedFrame& frame) {
  CapturedFrame whole = frame;
  if (!frame.is_infiniband()) take_short_frame_as_cut(whole);
  const Dissection dissection(whole);
  const wire::Packet& packet = dissection.packet();
  if (!packet.has_bth || dissection.trimmed_from()) return;
  if (is_in_vendor_range(packet.headers.opcode))
    frame.is_vendors = !vendors_.is_ours(packet, dissection.has_headers(), dissection.cut());
  else if (dissection.has_headers() && packet.headers.dest_qp == wire::cm_qp)
    vendors_.observe_cm(packet);
}

std::vector<std::string> CaptureReader::notes() const {
  std::vector<std::string> notes = ports_.notes();
  if (has_read_any_)
    for (const auto& [type, count] : unread_)
      notes.push_back(
          fmt::format("found no RoCE in {} of the type \"{}\"", counted(count, "frame"), link_type_name(type)));
  const auto is_recognised = [](const HexFrame& frame) { return guess_link_header(frame.bytes).has_value(); };
  if (options_.hex && std::ranges::none_of(hex_, is_recognised))
    notes.emplace_back("the hex must start at an Ethernet or IP header, and this seems not to");
  return notes;
}

}  // namespace uroce::inspect

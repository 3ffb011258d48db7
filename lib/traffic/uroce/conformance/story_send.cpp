#include <uroce/base/text.hpp>
#include <uroce/inspect/dissection.hpp>
#include <uroce/wire/frame_builder.hpp>

#include "story.hpp"

namespace uroce::conformance {

std::uint64_t Story::size_of(const Step& step, const PacketKind& kind) const {
  const wire::OpcodeInfo& info = wire::opcode_table.at(kind.opcode);
  const bool is_full = !kind.name.empty() && info.carries_data() && !info.last;
  return check_range("the size", value_of(step, "size", is_full ? session_.mtu : 8), 0, 1 << 20);
}

std::vector<Story::Piece> Story::pieces_of(const PacketKind& kind, std::uint64_t size) const {
  const wire::OpcodeInfo& whole = wire::opcode_table.at(kind.opcode);
  if (!kind.is_message) return {{kind.opcode, 0, whole.has_payload ? size : 0}};
  std::vector<Piece> pieces;
  for (std::uint64_t offset = 0; offset == 0 || offset < size; offset += session_.mtu) {
    const bool is_last = size - offset <= session_.mtu;
    const auto* const found = std::ranges::find_if(wire::opcode_table, [&](const wire::OpcodeInfo& info) {
      return info.operation == whole.operation && info.first == (offset == 0) && info.last == is_last &&
             (info.immediate != 0) == (is_last && whole.immediate != 0) &&
             (info.ieth != 0) == (is_last && whole.ieth != 0);
    });
    pieces.push_back({static_cast<std::uint8_t>(found - wire::opcode_table.begin()), offset,
                      std::min<std::uint64_t>(size - offset, session_.mtu)});
  }
  return pieces;
}

/// Two letters differ in every byte, and no stretch repeats within a region.
std::vector<std::uint8_t> Story::pattern(char data, std::uint64_t offset, std::uint64_t size) const {
  std::vector<std::uint8_t> bytes(size);
  for (std::uint8_t& byte : bytes)
    byte = (++offset * 0x9E3779B97F4A7C15 >> 56) + (std::uint64_t{session_.serial} * 27) + data;
  return bytes;
}

void Story::send(const Step& step) {
  const PacketKind& kind = step.kinds.front();
  const wire::OpcodeInfo& info = wire::opcode_table.at(kind.opcode);
  const std::uint64_t size = kind.opcode == wire::op::cnp ? wire::cnp_payload_bytes : size_of(step, kind);
  if (result_.check->is_of_requester())
    next_to_send_ = info.operation == wire::Operation::read_response ? last_request_ : next_expected_ + 0xFFFFFF;
  if (step.has("psn")) next_to_send_ = result_.base + value_of(step, "psn");
  if (info.first || step.has("at")) offset_ = value_of(step, "at");
  last_request_ = next_to_send_;
  for (const Piece& piece : pieces_of(kind, size)) {
    check_range("a packet's payload", piece.size, 0, wire::max_path_mtu + 4);
    const wire::Headers headers = headers_for(step, piece.opcode, size);
    transmit(step, headers,
             kind.opcode == wire::op::cnp ? std::vector<std::uint8_t>(size)
                                          : pattern(step.data.value_or('a'), offset_, piece.size));
    offset_ += piece.size;
    last_sent_ = headers.psn;
    if (info.is_response()) {
      const bool is_positive = kind.syndrome.kind() == wire::Syndrome::Kind::ack;
      if (const Psn end = last_sent_ + (is_positive ? 1 : 0); end - unacknowledged_ > 0) unacknowledged_ = end;
    }
    const bool is_read = info.operation == wire::Operation::read;
    next_to_send_ =
        next_to_send_ + (is_read ? std::max<std::uint64_t>(1, (size + session_.mtu - 1) / session_.mtu) : 1);
  }
  if (session_.settings.is_uc) session_.device.psn = next_to_send_;
}

wire::Headers Story::headers_for(const Step& step, std::uint8_t opcode, std::uint64_t size) const {
  const wire::OpcodeInfo& info = wire::opcode_table.at(opcode);
  RemoteAddress region{variables_[Variable::address], static_cast<std::uint32_t>(variables_[Variable::rkey])};
  if (!step.region.empty())
    region = (step.region == "read-only" ? session_.device.read_only : session_.device.write_only).value_or(region);
  const bool is_cnp = opcode == wire::op::cnp;
  const bool is_uc = session_.settings.is_uc;
  const auto field = [&](std::string_view name, std::uint64_t otherwise) {
    return static_cast<std::uint32_t>(value_of(step, name, otherwise));
  };
  wire::Syndrome syndrome = step.kinds.front().syndrome;
  if (syndrome.kind() == wire::Syndrome::Kind::rnr) syndrome = wire::Syndrome::rnr(field("timer", 1) & 31);
  return {.opcode = is_uc && !is_cnp ? wire::opcode_in(wire::Service::uc, opcode) : opcode,
          .ack_request = field("ackreq", info.last && !info.is_response() && !is_uc && !is_cnp ? 1 : 0) != 0,
          .migrated = !is_cnp,
          .fecn = field("fecn", 0) != 0,
          .becn = is_cnp,
          .dest_qp = field("qp", variables_[Variable::qp]) & 0xFFFFFF,
          .psn = is_cnp ? Psn(0) : next_to_send_,
          .address = value_of(step, "address", region.address + value_of(step, "at")),
          .rkey = field("rkey", region.rkey),
          .length = field("length", size),
          .operand = value_of(step, "add", value_of(step, "swap", value_of(step, "original"))),
          .compare = value_of(step, "compare"),
          .immediate = field("imm", 0),
          .msn = field("msn", completed_before(next_to_send_ + (syndrome.kind() == wire::Syndrome::Kind::ack ? 1 : 0))),
          .syndrome = syndrome};
}

std::uint32_t Story::completed_before(Psn end) const {
  return std::ranges::count_if(message_ends_, [&](std::uint32_t last) { return end - Psn(last) > 0; });
}

void Story::transmit(const Step& step, const wire::Headers& headers, Bytes payload) {
  Path path = session_.path;
  path.traffic_class = (value_of(step, "dscp", path.traffic_class >> 2) << 2) | (value_of(step, "ecn") & 3);
  path.hop_limit = value_of(step, "ttl", path.hop_limit);
  std::vector<std::uint8_t> frame = wire::make_frame(path, headers, payload);
  if (!step.alterations.empty()) {
    craft::Alteration alteration(step.alterations);
    frame = alteration.apply(inspect::Dissection({.bytes = frame, .original_size = frame.size()}));
    alteration.require_all_used();
  }
  last_event_ = session_.port.now();
  session_.port.send(frame);
  record(true, {std::move(frame), last_event_});
}

}  // namespace uroce::conformance

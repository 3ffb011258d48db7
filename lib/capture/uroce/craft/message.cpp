#include "message.hpp"

#include <fmt/format.h>

#include <numeric>

#include <uroce/base/text.hpp>
#include <uroce/inspect/opcode_names.hpp>
#include <uroce/inspect/vendor_opcodes.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/frame.hpp>
#include <uroce/wire/frame_builder.hpp>
#include <uroce/wire/mrc.hpp>
#include <uroce/wire/segments.hpp>

namespace uroce::craft {
namespace {

using wire::Operation;

constexpr std::uint32_t responder_qp = 0x11;
constexpr std::uint32_t requester_qp = 0x12;
constexpr std::size_t usual_size = 16;
/// What a 9,000-byte Ethernet MTU carries: enough for a packet that is too long on purpose.
constexpr std::size_t max_packet_payload = 8900;

/// The headers and payload that a kind has before any field is set.
struct Draft {
  wire::Headers headers{};
  std::vector<std::uint8_t> payload{};
  bool is_one_packet = true;
  bool is_from_responder = false;
};

Path path_for(const MessagePlan& plan, bool is_from_responder) {
  const auto any_field = [&](const auto& test) { return std::ranges::any_of(plan.fields, test); };
  const bool ipv6 =
      plan.ipv6 || any_field([](const Assignment& field) {
        const bool is_address = field.name == "source" || field.name == "destination";
        return field.name.starts_with("ipv6.") || (is_address && field.value.find(':') != std::string::npos);
      });
  Path path{.source_mac = {{2, 0, 0, 0, 0, 2}},
            .destination_mac = {{2, 0, 0, 0, 0, 1}},
            .source = IpAddress::parse(ipv6 ? "2001:db8::2" : "192.0.2.2"),
            .destination = IpAddress::parse(ipv6 ? "2001:db8::1" : "192.0.2.1"),
            .version = plan.version};
  if (any_field([](const Assignment& field) { return field.name.starts_with("vlan.") || field.name == "priority"; }))
    path.vlan.id = 1;
  if (is_from_responder) {
    std::swap(path.source_mac, path.destination_mac);
    std::swap(path.source, path.destination);
  }
  return path;
}

std::optional<Draft> draft_cm(const MessagePlan& plan) {
  using enum wire::CmKind;
  const std::optional<wire::CmKind> kind = inspect::cm_kind_named(plan.kind);
  if (!kind) return std::nullopt;
  const bool answers = *kind != req && *kind != rtu && *kind != dreq && *kind != sidr_req;
  const bool is_sidr = *kind >= sidr_req;
  const Path path = path_for(plan, answers);
  wire::CmMessage message{.kind = *kind,
                          .transaction = 1,
                          .local_id = answers && !is_sidr ? 2U : 1U,
                          .remote_id = answers ? 1U : 2U,
                          .service_id = wire::service_id(is_sidr ? PortSpace::udp : PortSpace::tcp, 7471),
                          .guid = path.source_mac.eui64(),
                          .qkey = is_sidr ? wire::rdma_cm_qkey : 0,
                          .qp = *kind == req ? requester_qp : responder_qp,
                          .responder_resources = 1,
                          .initiator_depth = 1,
                          .remote_cm_timeout = 20,
                          .local_cm_timeout = 20,
                          .retry_count = 7,
                          .rnr_retry = 7,
                          .mtu_code = static_cast<std::uint8_t>(std::bit_width(plan.mtu) - 8),
                          .cm_retries = 15,
                          .sender_gid = path.source,
                          .receiver_gid = path.destination,
                          .hop_limit = path.hop_limit,
                          .timeout = 14,
                          .reason = *kind == rej ? wire::reject_reason::no_listener : std::uint16_t{0}};
  if (*kind == req || *kind == sidr_req)
    message.private_data = wire::CmIpHeader{path.source, path.destination, 49152}.followed_by({});
  const auto mad = wire::encode_cm(message);
  return Draft{{.opcode = wire::cm_opcode, .dest_qp = wire::cm_qp, .qkey = wire::cm_qkey, .source_qp = wire::cm_qp},
               {mad.begin(), mad.end()},
               true,
               answers};
}

bool names_position(std::string_view word) {
  const auto has = [&](std::string_view position) { return word.find(position) != std::string_view::npos; };
  return has("first") || has("middle") || has("last") || has("only") || std::isdigit(word.front()) != 0;
}

std::size_t usual_size_of(std::uint8_t opcode, std::uint32_t mtu) {
  const wire::OpcodeInfo& info = wire::opcode_table[opcode];
  if (info.operation == Operation::unknown) return 0;
  if (const std::size_t size = inspect::control_payload_bytes(opcode); size != 0) return size;
  if (info.operation == Operation::atomic_write) return sizeof(std::uint64_t);
  return info.last ? usual_size : mtu;
}

bool names_selective_packet(const MessagePlan& plan) {
  const std::string word = inspect::snake_case(plan.kind);
  return word == "probe" || word == "uroce_probe" || word.ends_with("selective_ack");
}

std::vector<std::uint8_t> payload_for(const MessagePlan& plan, const wire::OpcodeInfo& info, std::size_t size) {
  std::vector<std::uint8_t> payload(size);
  const bool is_data = info.operation < Operation::cnp || info.operation == Operation::read_response;
  if (!plan.payload && is_data) std::iota(payload.begin(), payload.end(), 0);
  // A name asks for uroce's own packet, whose counter runs from 1. A number may stand for any vendor's.
  if (size >= 4 && names_selective_packet(plan)) payload[3] = 1;
  if (plan.payload && !plan.payload->empty())
    for (std::size_t at = 0; at < size; ++at) payload[at] = (*plan.payload)[at % plan.payload->size()];
  return payload;
}

Draft draft_transport(const MessagePlan& plan) {
  std::string word = inspect::snake_case(plan.kind);
  const bool in_xrc = word.starts_with("xrc_");
  const bool in_mrc = word.starts_with("mrc_");
  if (in_xrc || in_mrc) word.erase(0, 4);
  const wire::Service named = in_xrc ? wire::Service::xrc : wire::Service::rc;
  const std::uint8_t ack = wire::opcode_in(in_mrc ? wire::Service::vendor : named, wire::op::ack);
  const bool is_rnr = word == "rnr" || word == "rnr_nak";
  wire::Headers headers{.opcode = is_rnr || word == "nak" ? ack : inspect::parse_opcode(plan.kind),
                        .address = 0x1000,
                        .rkey = 0x100,
                        .operand = 1,
                        .msn = 1,
                        .qkey = wire::rdma_cm_qkey,
                        .source_qp = requester_qp,
                        .syndrome = wire::Syndrome::ack(),
                        .flush = wire::flush_global};
  if (is_rnr) headers.syndrome = wire::Syndrome::rnr(12);
  if (word == "nak") headers.syndrome = wire::Syndrome::nak(wire::Nak::sequence);
  const wire::OpcodeInfo& info = headers.info();
  const wire::Service service = wire::service_of(headers.opcode);
  const bool is_cnp = info.operation == Operation::cnp;
  const bool answers = info.is_response() || is_cnp || headers.opcode == wire::op::mrc_endpoint_response ||
                       headers.opcode == wire::op::telemetry_reply;
  headers.dest_qp = answers ? requester_qp : responder_qp;
  headers.ack_request =
      info.last && !answers && (service == wire::Service::rc || service == wire::Service::xrc || info.meth != 0);
  headers.ack_request |= headers.opcode == wire::op::probe && names_selective_packet(plan);
  headers.becn = is_cnp;
  headers.migrated = !is_cnp;

  const bool has_payload = info.has_payload || info.operation == Operation::unknown;
  if (!has_payload && (plan.payload || (plan.size && info.reth == 0)))
    throw std::invalid_argument(fmt::format("{} has no payload; leave it out", wire::opcode_name(headers.opcode)));
  const std::size_t size =
      plan.size.value_or(plan.payload ? plan.payload->size() : usual_size_of(headers.opcode, plan.mtu));
  if (has_payload && size > max_message_bytes)
    throw std::invalid_argument("a message can have up to " + format_size(max_message_bytes));
  headers.length = info.last ? size : 2 * size;
  const bool is_cut_up = info.operation == Operation::send || info.operation == Operation::write ||
                         info.operation == Operation::read_response;
  std::vector<std::uint8_t> payload = payload_for(plan, info, has_payload ? size : 0);
  if (headers.opcode == wire::op::mrc_nack && size == wire::mrc::Nack::size && !plan.payload)
    wire::mrc::Nack{}.write(payload.data());
  return {headers, std::move(payload), !is_cut_up || names_position(word), answers};
}

/// Moves psn= from the fields to the first packet's headers, so that later packets count up from it.
void take_psn(std::vector<Assignment>& fields, wire::Headers& headers) {
  for (const Assignment& field : fields) {
    if (!field.names("bth.psn")) continue;
    const std::uint64_t psn = parse_integer(field.value);
    if (psn > 0xFFFFFF) throw std::invalid_argument("psn: it has 24 bits, so give at most 16777215");
    headers.psn = Psn(psn);
  }
  std::erase_if(fields, [](const Assignment& field) { return field.names("bth.psn"); });
}

/// The same for the address of an MRC message, each of whose packets has its own.
void take_address(std::vector<Assignment>& fields, wire::Headers& headers) {
  const auto is_address = [](const Assignment& field) { return field.names("reth.address"); };
  for (const Assignment& field : fields)
    if (is_address(field)) headers.address = parse_integer(field.value);
  std::erase_if(fields, is_address);
}

void build_pause(const MessagePlan& plan, const std::function<void(Bytes)>& emit) {
  wire::Pause pause;
  for (unsigned priority = 0; priority < wire::priority_count; ++priority)
    for (const Assignment& field : plan.fields)
      if (field.names(fmt::format("pfc.time_{}", priority))) pause.set(priority, 0);
  if (pause.priorities == 0) pause.set(3, wire::longest_pause);
  const auto plain = wire::encode_pause(path_for(plan, true).source_mac, pause);
  Alteration alteration(plan.fields);
  const std::vector<std::uint8_t> frame = alteration.apply({plain, plain.size()});
  alteration.require_all_used();
  emit(frame);
}

}  // namespace

void build_message(const MessagePlan& plan, const std::function<void(Bytes)>& emit) {
  const bool is_pause = inspect::snake_case(plan.kind) == "pfc" || inspect::snake_case(plan.kind) == "pause";
  const std::optional<Draft> cm = draft_cm(plan);
  if ((is_pause || cm) && (plan.size || plan.payload))
    throw std::invalid_argument("this kind has no payload; a CM message takes private_data=HEX");
  if (is_pause) {
    build_pause(plan, emit);
    return;
  }
  Draft draft = cm ? *cm : draft_transport(plan);
  const std::size_t size = draft.payload.size();
  if (draft.is_one_packet && size > max_packet_payload)
    throw std::invalid_argument(
        fmt::format("one packet can carry up to {} bytes here; for a whole message, name no "
                    "position, as in `write`",
                    max_packet_payload));
  if (!draft.is_one_packet && draft.headers.info().deth != 0 && size > plan.mtu)
    throw std::invalid_argument(fmt::format("a datagram is one packet, so give at most the MTU of {} bytes", plan.mtu));

  std::vector<Assignment> fields = plan.fields;
  if (!draft.is_one_packet) take_psn(fields, draft.headers);
  if (!draft.is_one_packet && draft.headers.info().meth != 0) take_address(fields, draft.headers);
  Alteration alteration(fields);
  const wire::FrameBuilder builder(path_for(plan, draft.is_from_responder), requester_qp, responder_qp);
  const std::uint32_t mtu = draft.is_one_packet ? std::max<std::uint32_t>(size, 1) : plan.mtu;
  const wire::Segments segments(draft.headers, size, mtu);
  std::vector<std::uint8_t> buffer(max_frame_bytes + max_packet_payload);
  const auto packet = [&](std::uint32_t index) {
    const Bytes payload = Bytes(draft.payload).subspan(std::size_t{index} * mtu);
    const std::uint32_t bytes = builder.build(buffer.data(), segments.headers(index),
                                              payload.first(std::min<std::size_t>(payload.size(), mtu)));
    return alteration.apply({Bytes(buffer).first(bytes), bytes});
  };
  // Between them, these two have every field that a message has.
  packet(0);
  packet(segments.count() - 1);
  alteration.require_all_used();
  for (std::uint32_t index = 0; index < segments.count(); ++index) emit(packet(index));
}

}  // namespace uroce::craft

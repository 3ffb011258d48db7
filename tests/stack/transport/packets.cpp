#include "packets.hpp"

namespace uroce {

void PrintTo(Drop reason, std::ostream* out) { *out << name_of(reason); }

void PrintTo(const Event& event, std::ostream* out) { *out << name_of(event.kind) << " of " << event.source; }

void PrintTo(const Completion& completion, std::ostream* out) {
  *out << "request " << completion.id << " " << describe(completion.status);
}

}  // namespace uroce

namespace uroce::test {
namespace {

/// A matcher made of a predicate and its description.
template <typename T>
struct Satisfies {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const T& value, std::ostream* /*out*/) const { return holds(value); }
  void DescribeTo(std::ostream* out) const { *out << "is " << description; }
  void DescribeNegationTo(std::ostream* out) const { *out << "is not " << description; }

  std::string description;
  std::function<bool(const T&)> holds;
};

std::string packet_name(std::uint8_t opcode, std::uint32_t psn) {
  return wire::opcode_name(opcode) + " at PSN " + std::to_string(psn);
}

PacketMatcher is_with(std::uint8_t opcode, std::uint32_t psn, const std::string& detail,
                      const std::function<bool(const Seen&)>& holds) {
  return Satisfies<Seen>{packet_name(opcode, psn) + detail, [=](const Seen& seen) {
                           return seen.opcode == opcode && seen.psn == Psn(psn) && holds(seen);
                         }};
}

PacketMatcher has_syndrome(std::uint32_t psn, Syndrome syndrome) {
  return is_with(op::ack, psn, ": " + syndrome.to_string(),
                 [=](const Seen& seen) { return seen.syndrome == syndrome; });
}

Incoming answer(std::uint32_t psn, Syndrome syndrome) {
  Incoming made = packet(op::ack, psn);
  made.syndrome = syndrome;
  return made;
}

}  // namespace

Incoming packet(std::uint8_t opcode, std::uint32_t psn, std::size_t payload_bytes) {
  const wire::OpcodeInfo& info = wire::opcode_table[opcode];
  return {{.opcode = opcode,
           .ack_request = info.last && !info.is_response(),
           .psn = Psn(psn),
           .qkey = usual_qkey,
           .syndrome = Syndrome::ack()},
          pattern(payload_bytes, psn)};
}

Incoming send_only(std::uint32_t psn, std::size_t size) { return packet(op::send_only, psn, size); }

Incoming aimed(std::uint8_t opcode, std::uint32_t psn, RemoteAddress at, std::uint32_t length,
               std::size_t payload_bytes) {
  Incoming made = packet(opcode, psn, payload_bytes);
  made.address = at.address;
  made.rkey = at.rkey;
  made.length = length;
  return made;
}

Incoming write_only(std::uint32_t psn, RemoteAddress at, std::uint32_t size) {
  return aimed(op::write_only, psn, at, size, size);
}

Incoming read_request(std::uint32_t psn, RemoteAddress at, std::uint32_t size) {
  return aimed(op::read_request, psn, at, size);
}

Incoming fetch_add(std::uint32_t psn, RemoteAddress at, std::uint64_t operand) {
  Incoming made = aimed(op::fetch_add, psn, at, 0);
  made.operand = operand;
  return made;
}

Incoming flush_request(std::uint32_t psn, RemoteAddress at, std::uint32_t length, std::uint8_t bits) {
  Incoming made = aimed(op::flush, psn, at, length);
  made.flush = bits;
  return made;
}

Incoming ack(std::uint32_t psn, std::uint8_t credit_code) { return answer(psn, Syndrome::ack(credit_code)); }
Incoming nak(std::uint32_t psn, Nak code) { return answer(psn, Syndrome::nak(code)); }
Incoming rnr_nak(std::uint32_t psn, std::uint8_t timer_code) { return answer(psn, Syndrome::rnr(timer_code)); }

Seen::Seen(ByteVector bytes) : frame(std::move(bytes)) {
  wire::Packet parsed;
  if (const Fault fault = wire::parse_frame(frame, parsed)) throw std::runtime_error(fault.to_string());
  EXPECT_EQ(parsed.icrc, parsed.expected_icrc());
  static_cast<wire::Headers&>(*this) = parsed.headers;
  payload.assign(parsed.payload.begin(), parsed.payload.end());
  path = reversed(parsed.return_path(0));
  path.traffic_class = parsed.ip.traffic_class;
  path.hop_limit = parsed.ip.hop_limit;
  udp_source_port = parsed.udp_source_port;
}

void PrintTo(const Seen& seen, std::ostream* out) {
  *out << packet_name(seen.opcode, seen.psn.value()) << " with " << seen.payload.size() << " bytes";
  if (seen.info().aeth != 0) *out << ", " << seen.syndrome.to_string() << ", MSN " << seen.msn;
  if (seen.info().reth != 0) *out << ", for " << seen.length << " bytes at " << seen.address;
}

PacketMatcher Is(std::uint8_t opcode, std::uint32_t psn) {
  return is_with(opcode, psn, "", [](const Seen&) { return true; });
}

PacketMatcher Is(std::uint8_t opcode, std::uint32_t psn, const ByteVector& payload) {
  return is_with(opcode, psn, " with the right " + std::to_string(payload.size()) + " bytes",
                 [=](const Seen& seen) { return seen.payload == payload; });
}

PacketMatcher IsAck(std::uint32_t psn, std::uint32_t msn) {
  return is_with(op::ack, psn, ", MSN " + std::to_string(msn),
                 [=](const Seen& seen) { return seen.syndrome.kind() == Syndrome::Kind::ack && seen.msn == msn; });
}

PacketMatcher IsNak(std::uint32_t psn, Nak code) { return has_syndrome(psn, Syndrome::nak(code)); }

PacketMatcher IsRnrNak(std::uint32_t psn, std::uint8_t timer_code) {
  return has_syndrome(psn, Syndrome::rnr(timer_code));
}

PacketMatcher IsReadRequest(std::uint32_t psn, std::uint64_t address, std::uint32_t length) {
  return is_with(op::read_request, psn, " for " + std::to_string(length) + " bytes at " + std::to_string(address),
                 [=](const Seen& seen) { return seen.address == address && seen.length == length; });
}

PacketMatcher IsAtomicAck(std::uint32_t psn, std::uint64_t original) {
  return is_with(op::atomic_ack, psn, " of " + std::to_string(original),
                 [=](const Seen& seen) { return seen.operand == original; });
}

::testing::Matcher<const Completion&> Completes(std::uint64_t id, Status status) {
  return Satisfies<Completion>{::testing::PrintToString(Completion{.id = id, .status = status}),
                               [=](const Completion& done) { return done.id == id && done.status == status; }};
}

}  // namespace uroce::test

#pragma once

#include <gmock/gmock.h>

#include "support/node.hpp"

namespace uroce {

// How GoogleTest shows these.
void PrintTo(Drop reason, std::ostream* out);
void PrintTo(const Event& event, std::ostream* out);
void PrintTo(const Completion& completion, std::ostream* out);

}  // namespace uroce

namespace uroce::test {

namespace op = wire::op;
using wire::Nak;
using wire::Syndrome;

/// A packet from the peer. RC's opcodes are turned into those of the QP that it is given to.
struct Incoming : wire::Headers {
  ByteVector payload{};
};

/// The last packet of a request asks for an ACK.
Incoming packet(std::uint8_t opcode, std::uint32_t psn, std::size_t payload_bytes = 0);
Incoming send_only(std::uint32_t psn, std::size_t size = 8);
/// A packet with an RETH or AtomicETH.
Incoming aimed(std::uint8_t opcode, std::uint32_t psn, RemoteAddress at, std::uint32_t length,
               std::size_t payload_bytes = 0);
Incoming write_only(std::uint32_t psn, RemoteAddress at, std::uint32_t size = 8);
Incoming read_request(std::uint32_t psn, RemoteAddress at, std::uint32_t size = 8);
Incoming fetch_add(std::uint32_t psn, RemoteAddress at, std::uint64_t operand = 1);
Incoming flush_request(std::uint32_t psn, RemoteAddress at, std::uint32_t length, std::uint8_t bits);
Incoming ack(std::uint32_t psn, std::uint8_t credit_code = Syndrome::unlimited_credits);
Incoming nak(std::uint32_t psn, Nak code);
Incoming rnr_nak(std::uint32_t psn, std::uint8_t timer_code);

/// A packet that the engine sent, or that a capture holds.
struct Seen : Incoming {
  /// Fails the test unless the frame is well formed and has the right ICRC.
  explicit Seen(ByteVector bytes);

  ByteVector frame;
  /// How it travelled.
  Path path;
  std::uint16_t udp_source_port = 0;
};

void PrintTo(const Seen& seen, std::ostream* out);

using PacketMatcher = ::testing::Matcher<const Seen&>;
PacketMatcher Is(std::uint8_t opcode, std::uint32_t psn);
PacketMatcher Is(std::uint8_t opcode, std::uint32_t psn, const ByteVector& payload);
PacketMatcher IsAck(std::uint32_t psn, std::uint32_t msn);
PacketMatcher IsNak(std::uint32_t psn, Nak code);
PacketMatcher IsRnrNak(std::uint32_t psn, std::uint8_t timer_code);
PacketMatcher IsReadRequest(std::uint32_t psn, std::uint64_t address, std::uint32_t length);
PacketMatcher IsAtomicAck(std::uint32_t psn, std::uint64_t original);

::testing::Matcher<const Completion&> Completes(std::uint64_t id, Status status = Status::success);

}  // namespace uroce::test

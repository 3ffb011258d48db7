// An rsocket's stream, facing a peer that says and writes anything; and any bytes as a datagram's header.
#include <uroce/verbs/rsocket_protocol.hpp>

#include "choices.hpp"
#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

using namespace verbs::rsockets;
using verbs::rsockets::Stream;

void check_datagram(Bytes datagram) {
  std::array<std::uint8_t, DatagramHeader::max_bytes> again{};
  if (const auto header = DatagramHeader::parse_from_udp(datagram)) {
    header->store_for_udp(again.data());
    require(header->udp_size() <= datagram.size(), "a header lies within its datagram");
    require(DatagramHeader::parse_from_udp(again) == header, "a UDP header survives writing");
  }
  if (const auto header = DatagramHeader::parse_from_qp(datagram)) {
    header->store_for_qp(again.data());
    require(header->qp_size() <= datagram.size(), "a header lies within its datagram");
    require(DatagramHeader::parse_from_qp(again) == header, "a QP's header survives writing");
  }
}

/// False if the stream refuses it.
bool deliver_message(Stream& stream, Choices& choices, std::uint8_t size) {
  const std::uint32_t type = choices.below(8) << 29;
  const std::uint32_t length = choices.flag() ? choices.near(16) : size;
  return stream.on_message(type | (choices.rarely() ? length : size), length);
}

void check_stream(Choices choices) {
  constexpr StreamSizes sizes{256, 256, 16, 16, 2};
  std::deque<std::uint32_t> posted;
  std::size_t buffered = 0;
  Stream stream(sizes, [&](const Stream::Write& write) {
    posted.push_back(write.is_buffered ? write.data.size() : 0);
    require(posted.size() <= sizes.send_queue, "the send queue never overflows");
    require((buffered += posted.back()) <= sizes.send_bytes, "posted data is never overwritten");
    require(!write.is_buffered || !write.data.empty(), "each WRITE of data makes progress");
  });
  Stream::Greeting greeting = stream.greeting(1);
  while (choices.flag()) {
    const std::size_t at = choices.below(greeting.size());
    greeting[at] = choices.byte();
  }
  if (!stream.on_greeting(greeting)) return;

  std::array<std::uint8_t, 600> data{};
  while (!choices.exhausted()) {
    const std::uint8_t size = choices.byte();
    const std::array<iovec, 3> pieces{{{data.data(), size}, {nullptr, 0}, {&data[300], size}}};
    IoCursor cursor(pieces);
    const std::uint32_t action = choices.below(8);
    if (action == 0 && !deliver_message(stream, choices, size)) return;
    if (action == 1) stream.exposed()[sizes.receive_bytes + choices.below(80)] = size;
    if (action == 2) stream.send(cursor);
    if (action == 3) stream.receive(cursor, choices.rarely());
    if (action == 4) stream.write_mapped(cursor, choices.near(0));
    if (action == 5) stream.announce(size % 2, {});
    if (action == 6 && choices.rarely()) stream.finish(choices.flag());
    for (std::uint8_t left = size; action == 7 && left > 0 && !posted.empty(); --left, posted.pop_front()) {
      buffered -= posted.front();
      stream.on_sent(posted.front());
    }
    stream.send_control();
    require(stream.unread() <= sizes.receive_bytes, "no more is unread than the buffer holds");
  }
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::fuzz::check_datagram({data, size});
  uroce::fuzz::check_stream(uroce::fuzz::Choices({data, size}));
  return 0;
}

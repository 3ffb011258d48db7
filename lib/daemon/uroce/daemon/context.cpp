#include "context.hpp"

#include <fmt/format.h>

#include <uroce/wire/icrc.hpp>

#include "log.hpp"

namespace uroce::daemon {

void Context::publish(const Completion& receive, const IpAddress& source, Bytes message) {
  const bool is_write = receive.opcode == Opcode::receive_write_immediate;
  ReceiveEvent event{.time_ns = static_cast<std::uint64_t>(unix_time().count()),
                     .address = receive.written.address,
                     .length = is_write ? receive.byte_length : static_cast<std::uint32_t>(message.size()),
                     .immediate = receive.has_immediate ? receive.immediate : 0,
                     .qp = receive.qp,
                     .rkey = receive.written.rkey,
                     .is_write = static_cast<std::uint8_t>(is_write),
                     .has_immediate = static_cast<std::uint8_t>(receive.has_immediate),
                     .source = source};
  Payload payload{.size = message.size(), .bytes = message.data()};
  if (receive.copy != Completion::no_copy) {
    payload = {.size = std::min<std::size_t>(event.length, publisher.wanted_bytes()),
               .copies = write_copies.get(),
               .copy = receive.copy};
    event.has_head_crc = 1;
    payload.for_each_piece(ReceiveEvent::head_bytes,
                           [&](Bytes piece) { event.head_crc = wire::extend_icrc(event.head_crc, piece); });
  }
  ++published_events;
  publisher.publish(lcore, event, payload);
}

void Context::refuse(const IpAddress& peer, std::string_view service, std::string_view wanted, std::string_view why) {
  ++refused_requests;
  log::access({.peer = peer, .service = service, .target = wanted, .result = fmt::format("refused: {}", why)});
}

}  // namespace uroce::daemon

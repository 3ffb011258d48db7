#include "delayed_ack.hpp"

#include <uroce/wire/packet.hpp>

namespace uroce::udp {
namespace {

/// What delaying an ACK needs to know of a frame.
struct Glance {
  bool is_ack = false;
  bool is_request = false;
  std::uint32_t dest_qp = 0;
};

Glance glance_at(const Frame& frame) {
  wire::Ethernet ethernet;
  const auto found = wire::parse_ethernet(frame.bytes(), ethernet) ? wire::peek_bth(ethernet) : std::nullopt;
  if (!found || wire::service_of(found->bth.opcode()) != wire::Service::rc) return {};
  const std::uint8_t opcode = found->bth.opcode();
  // An ACK ends with its AETH and its ICRC.
  const wire::Syndrome syndrome(frame.data[frame.size - wire::icrc_bytes - 4]);
  return {.is_ack = opcode == wire::op::ack && syndrome.kind() == wire::Syndrome::Kind::ack,
          .is_request = !wire::opcode_table[opcode].is_response(),
          .dest_qp = found->bth.dest_qp()};
}

}  // namespace

std::size_t DelayedAck::arrange(std::span<Frame> buffers, std::size_t count, Time now) {
  if (backup_ == nullptr) return count;
  const Glance lone = count == 1 ? glance_at(buffers[0]) : Glance{};
  const Time due = std::exchange(reply_due_, never);
  const bool is_reply = lone.is_request && lone.dest_qp == peer_qp_;
  if (due != never) predictor_.on_message(is_reply && now < due);

  if (is_held()) {
    now < due ? predictor_.on_awaited_reply() : predictor_.on_timeout((now - due + longest_delay) / saving);
    Frame& ack = buffers[count];
    ack.size = std::exchange(held_.size, 0);
    std::copy_n(held_.bytes.begin(), ack.size, ack.data);
    if (!is_reply || buffers[0].size <= ack.size)
      std::ranges::rotate(buffers.first(count + 1), buffers.begin() + count);
    return count + 1;
  }
  if (!lone.is_ack || buffers[0].size > held_.bytes.size()) return count;
  reply_due_ = now + longest_delay;
  peer_qp_ = lone.dest_qp;
  if (!predictor_.expects_reply()) return count;
  held_.size = buffers[0].size;
  std::ranges::copy(buffers[0].bytes(), held_.bytes.begin());
  *backup_ = held_;
  return 0;
}

void put_ack_first(std::span<Frame> frames_of_datagram) {
  if (frames_of_datagram.size() != 2) return;
  Frame& first = frames_of_datagram.front();
  Frame& last = frames_of_datagram.back();
  if (glance_at(first).is_request && glance_at(last).is_ack) std::swap(first, last);
}

}  // namespace uroce::udp

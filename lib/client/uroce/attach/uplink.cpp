#include "uplink.hpp"

#include <fmt/format.h>

#include <cstdio>

#include <uroce/base/text.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::attach {
namespace {

/// Linux sends a host one ICMP error a second, so each must hold for longer than that.
constexpr Duration unreachable_for = std::chrono::seconds(2);

/// Up to 16 programs in a row differ in its low four bits, and so do a program's shards.
std::size_t process_of(std::uint32_t qp) { return block_of(qp) + std::size_t{7} * shard_of(qp); }

}  // namespace

void print_note(std::string_view text) { std::fputs(fmt::format("uroce: {}\n", printable(text)).c_str(), stderr); }

void Uplink::open_socket(const SocketOffer& offer, FileDescriptor socket) {
  socket_ = std::make_shared<FileDescriptor>(std::move(socket));
  const std::span allowed =
      std::span(offer.allow).first(std::min<std::size_t>(offer.allowed_count, offer.allow.size()));
  udp_ = std::make_unique<udp::UdpLink>(
      udp::UdpLink::Setup{.socket = socket_,
                          .settings = {.interface = {offer.interface.begin(), std::ranges::find(offer.interface, '\0')},
                                       .allow = {allowed.begin(), allowed.end()}},
                          .port = {.mac = mac(), .mtu = mtu()},
                          .on_note = print_note,
                          .process_of = process_of,
                          .ack_backup = shared_.has_progress_thread ? &memo().delayed_ack : nullptr});
  udp_->observe_unreachable([this](const IpAddress& host) { on_unreachable(host, now_); });
}

void Uplink::close_socket() {
  if (socket_) shared_.poller.forget(socket_->get());
  udp_.reset();
  socket_.reset();
  socket_had_frames_ = false;
}

void Uplink::send_delayed_ack() {
  const NoCancellation uninterrupted;
  if (udp_) udp_->send_delayed_ack(now_);
}

void Uplink::watch_socket(std::uint64_t tag) {
  if (socket_ && !is_watched_) is_watched_ = shared_.poller.watch_once(socket_->get(), tag);
}

std::span<const Frame> Uplink::receive(Time now) {
  if (!udp_) return ShmLink::receive(now);
  // They take turns when both have frames.
  if (std::exchange(ring_had_frames_, false)) return receive_from_socket(now);
  const std::span<const Frame> frames = ShmLink::receive(now);
  ring_had_frames_ = !frames.empty();
  return ring_had_frames_ ? frames : receive_from_socket(now);
}

/// The kernel chooses a socket by a datagram's first frame, and a NIC may have joined other programs' frames to that.
/// The daemon passes those on.
std::span<const Frame> Uplink::receive_from_socket(Time now) {
  const NoCancellation uninterrupted;
  const std::span<const Frame> frames = udp_->receive(now_ = now);
  socket_had_frames_ = !frames.empty();
  std::size_t count = 0;
  for (const Frame& frame : frames) {
    if (is_for_this_shard(frame)) {
      own_frames_[count++] = frame;
    } else if (const std::span<Frame> room = ShmLink::reserve(now); !room.empty()) {
      copy_payload(room.front().data, frame.bytes());
      room.front().size = frame.size;
      ShmLink::send(1, now);
    }
  }
  return std::span(own_frames_).first(count);
}

bool Uplink::is_for_this_shard(const Frame& frame) const {
  wire::Ethernet ethernet;
  const auto found = wire::parse_ethernet(frame.bytes(), ethernet) ? wire::peek_bth(ethernet) : std::nullopt;
  if (!found) return true;
  const std::uint32_t qp = found->bth.dest_qp();
  return block_of(qp) == shared_.port.block && (shard_of(qp) == shard_ || has_qp_(qp));
}

std::span<Frame> Uplink::reserve(Time now) {
  const std::span<Frame> in_ring = ShmLink::reserve(now);
  if (!udp_) return in_ring;
  const NoCancellation uninterrupted;
  // Any of the frames may be for a group.
  reserved_ = udp_->reserve(now_ = now);
  return reserved_.first(std::min(reserved_.size(), in_ring.size()));
}

void Uplink::send(std::size_t count, Time now) {
  if (!udp_) {
    ShmLink::send(count, now);
    return;
  }
  const NoCancellation uninterrupted;
  std::size_t unicast = 0;
  std::size_t multicast = 0;
  std::span<Frame> in_ring;
  for (Frame& frame : reserved_.first(count)) {
    if (!load<MacAddress>(frame.data).is_multicast()) {
      std::swap(frame, reserved_[unicast++]);
      continue;
    }
    if (multicast == 0) in_ring = ShmLink::reserve(now);
    if (multicast == in_ring.size()) continue;
    copy_payload(in_ring[multicast].data, frame.bytes());
    in_ring[multicast++].size = frame.size;
  }
  udp_->send(unicast, now_ = now);
  if (multicast != 0) ShmLink::send(multicast, now);
}

void Uplink::on_unreachable(const IpAddress& host, Time now) {
  std::erase_if(unreachable_until_, [&](const auto& entry) { return entry.second <= now; });
  unreachable_until_[host] = now + unreachable_for;
}

void Uplink::forget_errors_from(const IpAddress& host, Time now) {
  if (is_unreachable(host, now)) unreachable_until_.erase(host);
}

bool Uplink::is_unreachable(const IpAddress& host, Time now) {
  // Each timer of a QP asks, the pacer's too.
  if (udp_ && now >= errors_read_at_ + std::chrono::microseconds(100)) {
    const NoCancellation uninterrupted;
    now_ = errors_read_at_ = now;
    udp_->read_errors();
  }
  const auto found = unreachable_until_.find(host);
  return found != unreachable_until_.end() && now < found->second;
}

}  // namespace uroce::attach

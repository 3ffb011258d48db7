#include "host_link.hpp"

namespace uroce::fabric {

HostLink::HostLink(Network& network, NodeId host, MacAddress mac, bool carries_payloads)
    : network_(network),
      host_(host),
      mac_(mac),
      carries_payloads_(carries_payloads),
      bits_per_second_(network.topology().cable_at(network.port_of(host)).bits_per_second),
      bytes_per_nanosecond_(static_cast<std::uint64_t>(bits_per_second_ / 8e9)) {
  for (Packet*& packet : spare_) packet = &network_.pool().take(max_frame_bytes);
}

std::span<const Frame> HostLink::receive(Time /*now*/) {
  while (!lent_.empty()) network_.pool().give_back(lent_.pop());
  PacketQueue& rx_queue = network_.rx_queue(host_);
  std::size_t count = 0;
  for (; count < received_.size() && !rx_queue.empty(); ++count) {
    Packet& packet = rx_queue.pop();
    lent_.push(packet);
    received_[count] = {packet.data, packet.size};
  }
  return std::span(received_).first(count);
}

std::span<Frame> HostLink::reserve(Time /*now*/) {
  if (network_.unsent_bytes(host_) > bytes_per_nanosecond_) {
    network_.wake_when_drained(host_);
    return {};
  }
  for (std::size_t index = 0; index < spare_.size(); ++index) reserved_[index].data = spare_[index]->data;
  return reserved_;
}

void HostLink::send(std::size_t count, Time /*now*/) {
  for (std::size_t index = 0; index < count; ++index) {
    const Frame& frame = reserved_[index];
    if (!carries_payloads_ && carries_data(frame.bytes())) {
      network_.send(host_, network_.pool().copy_headers_of(frame.bytes()));
    } else if (PacketPool::needs_full_buffer(frame.size)) {
      spare_[index]->size = frame.size;
      network_.send(host_, *std::exchange(spare_[index], &network_.pool().take(max_frame_bytes)));
    } else {
      network_.send(host_, frame.bytes());
    }
  }
}

}  // namespace uroce::fabric

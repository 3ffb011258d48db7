#include "cm_channel.hpp"

#include <fcntl.h>

#include <algorithm>

namespace uroce::ibverbs {

CmChannel::CmChannel()
    : channel_(own(rdma_create_event_channel(), "cannot reach the kernel's connection manager; modprobe rdma_ucm")) {
  check(fcntl(channel_->fd, F_SETFL, O_NONBLOCK), "cannot make the connection manager's channel non-blocking");
}

Owned<rdma_cm_id> CmChannel::create_id(CmHandler& handler) {
  rdma_cm_id* id = nullptr;
  check(rdma_create_id(channel_.get(), &id, &handler, RDMA_PS_TCP), "cannot create an RDMA-CM ID");
  return Owned<rdma_cm_id>(id);
}

std::size_t CmChannel::dispatch() {
  std::size_t count = 0;
  for (rdma_cm_event* taken = nullptr; rdma_get_cm_event(channel_.get(), &taken) == 0; ++count) {
    const rdma_conn_param& peer = taken->param.conn;
    const CmEvent event{.kind = taken->event,
                        .status = taken->status,
                        .id = taken->id,
                        .responder_resources = peer.responder_resources,
                        .initiator_depth = peer.initiator_depth,
                        .private_data = Bytes(static_cast<const std::uint8_t*>(peer.private_data),
                                              std::min<std::size_t>(peer.private_data_len, PrivateData::capacity))};
    rdma_ack_cm_event(taken);
    // A request's new ID starts with its listener's context.
    if (auto* handler = static_cast<CmHandler*>(event.id->context)) handler->on_event(event);
  }
  return count;
}

IpAddress VerbsIncoming::peer() const {
  const rdma_addr& ends = id->route.addr;
  return ends.dst_addr.sa_family == AF_INET
             ? IpAddress::load_v4(reinterpret_cast<const std::uint8_t*>(&ends.dst_sin.sin_addr))
             : IpAddress::load_v6(ends.dst_sin6.sin6_addr.s6_addr);
}

sockaddr_storage socket_address(const IpAddress& address, std::uint16_t port) {
  sockaddr_storage storage{};
  const auto put = [&](const auto& typed) { std::memcpy(&storage, &typed, sizeof typed); };
  if (address.is_v4())
    put(sockaddr_in{AF_INET, htobe16(port), load<in_addr>(address.on_wire().data()), {}});
  else
    put(sockaddr_in6{AF_INET6, htobe16(port), 0, load<in6_addr>(address.bytes.data()), 0});
  return storage;
}

}  // namespace uroce::ibverbs

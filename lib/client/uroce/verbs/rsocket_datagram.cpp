// Datagram sockets: a UDP socket of the kernel's, which holds the port and introduces peers, and a UD QP. The QP is on
// one device, and peers that are reached from the addresses of another are served through UDP.
#include <sys/syscall.h>

#include <uroce/udp/host_addresses.hpp>
#include <uroce/udp/socket.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "port_choice.hpp"
#include "query.hpp"
#include "rsocket_service.hpp"

namespace uroce::verbs::rsockets {
namespace {

constexpr std::size_t datagram_room = DatagramHeader::max_datagram_bytes;
constexpr std::size_t datagram_slot_bytes = sizeof(ibv_grh) + datagram_room;
/// Further peers are served through UDP.
constexpr std::size_t most_datagram_peers = 4096;

/// Not through `socket`, which librspreload.so would turn into an rsocket.
FileDescriptor new_udp_socket(int family) {
  FileDescriptor made(static_cast<int>(syscall(SYS_socket, family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
  if (!made) throw_errno("cannot make a UDP socket");
  return made;
}

using Endpoint = std::pair<IpAddress, std::uint16_t>;

Endpoint endpoint_of(sockaddr_storage address) {
  return {udp::address_in(reinterpret_cast<sockaddr*>(&address)).value_or(IpAddress{}), be16toh(port_in(address))};
}

sockaddr_storage name_of_udp(const FileDescriptor& udp, bool of_peer) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  check((of_peer ? getpeername : getsockname)(udp.get(), reinterpret_cast<sockaddr*>(&address), &size),
        "the socket has no such name");
  return address;
}

class DatagramSocket final : public Socket {
 public:
  DatagramSocket(Service& service, int family) : Socket(service, family), udp_(new_udp_socket(family)) {}
  ~DatagramSocket() override { DatagramSocket::close(); }

  void bind(const sockaddr_storage& address) override {
    bind_udp(address);
    open(endpoint_of(address).first);
  }
  bool connect(const sockaddr_storage& address) override {
    check(::connect(udp_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "cannot connect");
    only_peer_ = endpoint_of(name(true));
    open(endpoint_of(name(false)).first);
    return false;
  }
  sockaddr_storage name(bool of_peer) override { return name_of_udp(udp_, of_peer); }
  int send(IoCursor& from, const sockaddr_storage* to) override;
  int receive(IoCursor& into, int flags, msghdr& shown) override;
  void shut_down(int /*how*/) override {}
  void close() override;
  void on_udp() override;

 private:
  struct Peer {
    IpAddress own_address{};
    /// That address is on the QP's device.
    bool is_on_device = false;
    /// 0 until it has said.
    std::uint32_t qp = 0;
    Owned<ibv_ah> address_handle{nullptr, nullptr};
    bool has_no_route = false;
  };

  struct Arrival {
    Endpoint source{};
    std::size_t size = 0;
    std::array<std::uint8_t, datagram_room> data{};
  };

  void on_completion(const ibv_wc& completion) override;
  Events readiness() override;
  int kernel_socket() const override { return udp_.get(); }

  void bind_udp(const sockaddr_storage& address) {
    check(::bind(udp_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "cannot bind the socket");
  }
  void open(const IpAddress& source);
  Session& session() const { return session_of(pd_->context); }
  std::uint8_t* slot(std::uint64_t index) { return &slots_[index * datagram_slot_bytes]; }
  void post_receive(std::uint32_t index);
  void keep(const Endpoint& source, Bytes data);
  IpAddress source_towards(const Endpoint& peer);
  Peer* peer_at(const Endpoint& endpoint);
  bool has_route(const Endpoint& endpoint, Peer& peer);
  int send_by_udp(const Endpoint& to, const Peer* peer, IoCursor* data);
  int send_by_qp(const Peer& peer, IoCursor& data);
  DatagramHeader header_from(const IpAddress& source) const { return {family_ == AF_INET, source, port_, qp_->qp_num}; }

  FileDescriptor udp_;
  std::uint16_t port_ = 0;
  std::optional<Endpoint> only_peer_;
  std::map<Endpoint, Peer> peers_;
  /// The receives' slots, and then the sends'.
  std::vector<std::uint8_t> slots_;
  Owned<ibv_mr> region_{nullptr, nullptr};
  std::uint32_t receives_ = 0;
  std::uint32_t sends_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t completed_ = 0;
  /// A ring.
  std::vector<Arrival> arrivals_;
  std::uint64_t arrived_ = 0;
  std::uint64_t taken_ = 0;
};

/// On the device that has `source`. The UDP socket must have its port.
void DatagramSocket::open(const IpAddress& source) {
  if (port_ != 0) return;
  ibv_context* const device = create(service_.devices(), [&](DeviceSet& devices) {
    return cm_of(devices.attach(port_with(devices, source))).context;
  });
  if (device == nullptr) throw_errno("cannot open the device");
  const StreamSizes& sizes = options_.sizes;
  receives_ = std::min<std::uint32_t>(sizes.receive_queue, sizes.receive_bytes / datagram_room);
  sends_ = std::min<std::uint32_t>(sizes.send_queue, sizes.send_bytes / datagram_room);
  region_.reset();
  slots_.resize((receives_ + sends_) * datagram_slot_bytes);
  arrivals_.resize(receives_);
  create_queues(device, IBV_QPT_UD, sends_, receives_);
  region_ = register_memory(slots_, IBV_ACCESS_LOCAL_WRITE);
  ibv_qp_attr attributes{};
  attributes.port_num = only_port;
  attributes.qkey = RDMA_UDP_QKEY;
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
        {IBV_QPS_RTR, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    attributes.qp_state = state;
    check(ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask), "cannot set up the QP");
  }
  for (std::uint32_t index = 0; index < receives_; ++index) post_receive(index);
  service_.watch_udp(udp_.get(), *this);
  port_ = endpoint_of(name(false)).second;
}

void DatagramSocket::close() {
  if (udp_) service_.forget_udp(udp_.get());
  udp_ = {};
  qp_.reset();
  peers_.clear();
  region_.reset();
  Socket::close();
}

void DatagramSocket::post_receive(std::uint32_t index) {
  ibv_sge room{reinterpret_cast<std::uintptr_t>(slot(index)), datagram_slot_bytes, region_->lkey};
  ibv_recv_wr request{receive_bit | index, nullptr, &room, 1};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(qp_.get(), &request, &refused)) error_ = error;
}

void DatagramSocket::keep(const Endpoint& source, Bytes data) {
  if (arrived_ - taken_ == arrivals_.size() || (only_peer_ && source != *only_peer_)) return;
  Arrival& arrival = arrivals_[arrived_++ % arrivals_.size()];
  arrival.source = source;
  arrival.size = data.size();
  std::ranges::copy(data, arrival.data.begin());
}

void DatagramSocket::on_completion(const ibv_wc& completion) {
  if ((completion.wr_id & receive_bit) == 0) {
    ++completed_;
    return;
  }
  if (completion.status == IBV_WC_WR_FLUSH_ERR) {
    error_ = EIO;
    return;
  }
  const auto index = static_cast<std::uint32_t>(completion.wr_id);
  if (completion.status == IBV_WC_SUCCESS) {
    const Bytes datagram = Bytes(slot(index), completion.byte_len).subspan(sizeof(ibv_grh));
    if (const auto header = DatagramHeader::parse_from_qp(datagram))
      keep({header->source, header->source_port}, datagram.subspan(header->qp_size()));
  }
  post_receive(index);
}

Events DatagramSocket::readiness() {
  Events events = error_ != 0 ? POLLERR : 0;
  if (arrived_ != taken_) events |= POLLIN;
  if (sent_ == completed_) events |= all_sent | POLLOUT;
  if (sent_ - completed_ < sends_) events |= POLLOUT;
  return events;
}

void DatagramSocket::on_udp() {
  std::array<std::uint8_t, datagram_room> room{};
  sockaddr_storage from{};
  socklen_t from_size = sizeof from;
  const ssize_t size =
      recvfrom(udp_.get(), room.data(), room.size(), MSG_TRUNC, reinterpret_cast<sockaddr*>(&from), &from_size);
  if (size < 0 || size > std::ssize(room)) return;
  const Bytes datagram = Bytes(room).first(size);
  const std::optional<DatagramHeader> header = DatagramHeader::parse_from_udp(datagram);
  if (!header) return;
  const Endpoint source = endpoint_of(from);
  if (header->has_data) keep(source, datagram.subspan(header->udp_size()));
  Peer* peer = peer_at(source);
  if (peer != nullptr) peer->qp = header->qp;
  if (header->has_data) send_by_udp(source, peer, nullptr);
}

IpAddress DatagramSocket::source_towards(const Endpoint& peer) {
  if (const IpAddress bound = endpoint_of(name(false)).first; !bound.is_zero()) return bound;
  const std::optional<IpAddress> source = udp::source_for(peer.first, "");
  if (!source) throw_errno("there is no route");
  return *source;
}

/// Null if there are too many.
DatagramSocket::Peer* DatagramSocket::peer_at(const Endpoint& endpoint) {
  if (const auto found = peers_.find(endpoint); found != peers_.end()) return &found->second;
  if (peers_.size() == most_datagram_peers) return nullptr;
  Peer peer{source_towards(endpoint)};
  locked(service_.devices(), [&](DeviceSet& devices) {
    peer.is_on_device = port_with(devices, peer.own_address) == session().port().index;
  });
  peer.has_no_route = !peer.is_on_device;
  return &peers_.emplace(endpoint, std::move(peer)).first->second;
}

bool DatagramSocket::has_route(const Endpoint& endpoint, Peer& peer) {
  if (peer.address_handle || peer.has_no_route) return !peer.has_no_route;
  ibv_ah_attr vector{};
  locked(session(), [&](const Session& device) {
    vector = vector_for(device, {.source = peer.own_address, .destination = endpoint.first});
  });
  peer.address_handle = {ibv_create_ah(pd_.get(), &vector), ibv_destroy_ah};
  peer.has_no_route = !peer.address_handle;
  return !peer.has_no_route;
}

/// With no data, it only tells the peer this end's QP.
int DatagramSocket::send_by_udp(const Endpoint& to, const Peer* peer, IoCursor* data) {
  DatagramHeader header = header_from(peer != nullptr ? peer->own_address : source_towards(to));
  header.has_data = data != nullptr;
  if (peer == nullptr || !peer->is_on_device) header.qp = 0;
  std::array<std::uint8_t, datagram_room> room{};
  header.store_for_udp(room.data());
  if (data != nullptr) data->copy_to(MutableBytes(room).subspan(header.udp_size()));
  const std::size_t size = header.udp_size() + (data != nullptr ? data->done() : 0);
  const sockaddr_storage address = socket_address(to.first, to.second, family_);
  // One that the kernel has no room for is lost, as it might be further on.
  if (sendto(udp_.get(), room.data(), size, 0, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0 &&
      errno != EAGAIN)
    throw_errno("cannot send through UDP");
  return 0;
}

int DatagramSocket::send_by_qp(const Peer& peer, IoCursor& data) {
  if (sent_ - completed_ == sends_ && (poll() & POLLOUT) == 0) return EAGAIN;
  const DatagramHeader header = header_from(peer.own_address);
  std::uint8_t* room = slot(receives_ + sent_ % sends_);
  header.store_for_qp(room);
  data.copy_to({room + header.qp_size(), data.left()});
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(room), static_cast<std::uint32_t>(header.qp_size() + data.done()),
                region_->lkey};
  ibv_send_wr request{};
  request.sg_list = &piece;
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND;
  request.wr.ud = {peer.address_handle.get(), peer.qp, RDMA_UDP_QKEY};
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_.get(), &request, &refused)) refuse(error, "cannot post the datagram");
  ++sent_;
  return 0;
}

int DatagramSocket::send(IoCursor& from, const sockaddr_storage* to) {
  if (to == nullptr && !only_peer_) return EDESTADDRREQ;
  if (to != nullptr && to->ss_family != family_) return EAFNOSUPPORT;
  const Endpoint endpoint = to != nullptr ? endpoint_of(*to) : only_peer_.value_or(Endpoint());
  if (port_ == 0) {
    const IpAddress source = source_towards(endpoint);
    bind_udp(socket_address(IpAddress::parse(family_ == AF_INET ? "0.0.0.0" : "::"), 0, family_));
    open(source);
  }
  const DatagramHeader sizes = header_from({});
  if (from.left() > datagram_room - sizes.udp_size()) return EMSGSIZE;
  Peer* peer = peer_at(endpoint);
  const bool fits = sizes.qp_size() + from.left() <= active_mtu(session());
  if (peer != nullptr && peer->qp > wire::cm_qp && fits && has_route(endpoint, *peer)) return send_by_qp(*peer, from);
  return send_by_udp(endpoint, peer, &from);
}

int DatagramSocket::receive(IoCursor& into, int flags, msghdr& shown) {
  if (arrived_ == taken_) poll();
  if (arrived_ == taken_) return error_ != 0 ? take_error() : EAGAIN;
  const Arrival& arrival = arrivals_[taken_ % arrivals_.size()];
  if (arrival.size > into.left()) shown.msg_flags |= MSG_TRUNC;
  into.copy_from(Bytes(arrival.data).first(arrival.size));
  if (shown.msg_name != nullptr)
    show_address(socket_address(arrival.source.first, arrival.source.second, family_), shown.msg_name,
                 shown.msg_namelen);
  if ((flags & MSG_PEEK) == 0) ++taken_;
  return 0;
}

}  // namespace

std::shared_ptr<Socket> make_datagram_socket(Service& service, int family) {
  return std::make_shared<DatagramSocket>(service, family);
}

}  // namespace uroce::verbs::rsockets

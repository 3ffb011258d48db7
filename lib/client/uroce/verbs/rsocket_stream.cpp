// How stream sockets move data.
#include "rsocket_stream.hpp"

#include "call.hpp"

namespace uroce::verbs::rsockets {

void StreamSocket::post_receive() {
  ibv_recv_wr request{receive_bit, nullptr, nullptr, 0};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(qp_.get(), &request, &refused)) end(error);
}

void StreamSocket::post_write(const Stream::Write& write) {
  const auto size = static_cast<std::uint32_t>(write.data.size());
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(write.data.data()), size, send_region_->lkey};
  ibv_send_wr request{};
  request.wr_id = write.is_buffered ? size : 0;
  request.sg_list = &piece;
  request.num_sge = size != 0 ? 1 : 0;
  request.opcode = write.immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  request.send_flags = !write.is_buffered || size <= options_.inline_bytes ? IBV_SEND_INLINE : 0;
  request.imm_data = htobe32(write.immediate.value_or(0));
  request.wr.rdma = {write.address, write.key};
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_.get(), &request, &refused)) end(error);
}

void StreamSocket::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    // Credits may cross the peer's last message, and find its QP gone.
    end(stream().has_peer_closed() ? 0 : ECONNRESET);
  } else if ((completion.wr_id & receive_bit) == 0) {
    stream().on_sent(completion.wr_id);
  } else if (state_ == State::connecting || state_ == State::connected) {
    if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM &&
        stream().on_message(be32toh(completion.imm_data), completion.byte_len))
      post_receive();
    else
      end(EPROTO);
  }
}

Events StreamSocket::readiness() {
  constexpr Events anything = POLLIN | POLLOUT | POLLRDHUP | may_post | all_sent;
  if (state_ == State::idle) return POLLOUT | POLLHUP | all_sent;
  if (state_ == State::listening) return all_sent | (first_made() != connections_.end() ? POLLIN : 0);
  if (state_ == State::connecting) return all_sent;
  if (state_ == State::connected) stream().send_control();
  // Programs such as rstream give up at a hang-up, so it comes after the last data.
  const Events hang_up = stream_ && stream().unread() != 0 ? 0 : POLLHUP;
  if (state_ != State::connected || stream().has_peer_closed()) return anything | hang_up | (error_ != 0 ? POLLERR : 0);

  const bool is_at_end = reads_no_more_ || stream().has_peer_finished();
  Events events = stream().is_all_sent() ? all_sent : 0;
  if (is_at_end || stream().unread() != 0) events |= POLLIN;
  if (is_at_end) events |= POLLRDHUP;
  if (writes_no_more_ || stream().can_send()) events |= POLLOUT;
  if (writes_no_more_ || stream().can_post()) events |= may_post;
  // Only once all has been sent, since closing waits for either.
  if (is_at_end && writes_no_more_ && stream().is_all_sent()) events |= hang_up;
  return events;
}

int StreamSocket::error_for_sending() {
  if (state_ == State::connecting) return EAGAIN;
  if (state_ == State::idle || state_ == State::listening) return ENOTCONN;
  if (error_ != 0) return take_error();
  if (writes_no_more_) return EPIPE;
  return state_ != State::connected || stream().has_peer_closed() ? ECONNRESET : 0;
}

int StreamSocket::send(IoCursor& from, const sockaddr_storage* to) {
  if (to != nullptr) return EISCONN;
  if (state_ == State::connected && stream().can_send() && error_for_sending() == 0) stream().send(from);
  if (from.left() == 0 && from.done() != 0) return 0;
  poll();
  if (const int error = error_for_sending()) return error;
  stream().send(from);
  return from.left() == 0 ? 0 : EAGAIN;
}

int StreamSocket::write_mapped(IoCursor& from, std::uint64_t offset) {
  poll();
  if (const int error = error_for_sending()) return error;
  if (!stream().write_mapped(from, offset)) return EINVAL;
  return from.left() == 0 ? 0 : EAGAIN;
}

int StreamSocket::receive(IoCursor& into, int flags, msghdr& shown) {
  if (state_ == State::idle || state_ == State::listening) return ENOTCONN;
  if (state_ == State::connecting) return EAGAIN;
  if (state_ == State::failed_to_connect) return error_ != 0 ? take_error() : ENOTCONN;
  if (stream().unread() < into.left()) poll();
  const bool peeks = (flags & MSG_PEEK) != 0;
  stream().receive(into, peeks);
  if (state_ == State::connected) stream().send_control();
  if (shown.msg_name != nullptr) show_address(name(true), shown.msg_name, shown.msg_namelen);

  if (into.left() == 0 || (into.done() != 0 && ((flags & MSG_WAITALL) == 0 || peeks))) return 0;
  if (error_ != 0) return into.done() == 0 ? take_error() : 0;
  return state_ == State::ended || reads_no_more_ || stream().has_peer_finished() ? 0 : EAGAIN;
}

void StreamSocket::shut_down(int how) {
  if (state_ != State::connected) return;
  const bool had_finished = writes_no_more_;
  reads_no_more_ |= how != SHUT_WR;
  writes_no_more_ |= how != SHUT_RD;
  if (writes_no_more_ && (reads_no_more_ || !had_finished)) stream().finish(reads_no_more_);
  poll();
  wake_waiters();
}

void StreamSocket::map(MutableBytes buffer, bool for_peer, std::uint64_t offset) {
  require(state_ == State::connected, "only a connected socket can map a buffer");
  require(buffer.size() <= UINT32_MAX, "a mapping must be below 4 GiB");
  Mapped mapped{buffer};
  if (for_peer) {
    std::uint32_t slot = 0;
    while (std::ranges::any_of(mapped_, [&](const Mapped& other) { return other.slot == slot; })) ++slot;
    require(slot < stream().mapping_slots(), "the peer has no room for a mapping; raise its RDMA_IOMAPSIZE", ENOMEM);
    mapped.slot = slot;
    mapped.region = register_memory(buffer, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    stream().announce(slot, {offset,
                             {reinterpret_cast<std::uintptr_t>(buffer.data()), mapped.region->rkey,
                              static_cast<std::uint32_t>(buffer.size())}});
    stream().send_control();
  }
  mapped_.push_back(std::move(mapped));
}

void StreamSocket::unmap(MutableBytes buffer) {
  const auto found = std::ranges::find_if(mapped_, [&](const Mapped& each) {
    return each.buffer.data() == buffer.data() && each.buffer.size() == buffer.size();
  });
  require(found != mapped_.end(), "the buffer is not mapped");
  mapped_.erase(found);
}

}  // namespace uroce::verbs::rsockets

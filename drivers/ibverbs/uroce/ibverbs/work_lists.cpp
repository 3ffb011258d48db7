#include "work_lists.hpp"

#include <stdexcept>

namespace uroce::ibverbs {
namespace {

ibv_wr_opcode verbs_opcode(Opcode opcode) {
  switch (opcode) {
    case Opcode::send:
      return IBV_WR_SEND;
    case Opcode::send_with_immediate:
      return IBV_WR_SEND_WITH_IMM;
    case Opcode::write:
      return IBV_WR_RDMA_WRITE;
    case Opcode::write_with_immediate:
      return IBV_WR_RDMA_WRITE_WITH_IMM;
    case Opcode::read:
      return IBV_WR_RDMA_READ;
    case Opcode::compare_swap:
      return IBV_WR_ATOMIC_CMP_AND_SWP;
    case Opcode::fetch_add:
      return IBV_WR_ATOMIC_FETCH_AND_ADD;
    default:
      throw std::runtime_error("--verbs carries only SEND, WRITE, READ and atomics");
  }
}

Opcode opcode_of(ibv_wc_opcode opcode) {
  switch (opcode) {
    case IBV_WC_RECV:
      return Opcode::receive;
    case IBV_WC_RECV_RDMA_WITH_IMM:
      return Opcode::receive_write_immediate;
    case IBV_WC_RDMA_WRITE:
      return Opcode::write;
    case IBV_WC_RDMA_READ:
      return Opcode::read;
    case IBV_WC_COMP_SWAP:
      return Opcode::compare_swap;
    case IBV_WC_FETCH_ADD:
      return Opcode::fetch_add;
    default:
      return Opcode::send;
  }
}

ibv_sge element_of(const SgeList& list) {
  const Sge only = list.elements().empty() ? Sge{} : list.elements().front();
  return {only.address, only.length, only.lkey};
}

/// An empty element is left out, because ConnectX reads its length as 2 GiB.
void link(auto& work, std::uint64_t id, ibv_sge& element, bool is_last) {
  work.wr_id = id;
  work.next = is_last ? nullptr : &work + 1;
  work.sg_list = &element;
  work.num_sge = element.length == 0 ? 0 : 1;
}

void make_room(auto& list, std::size_t count) {
  if (list.size() < count) list.resize(count);
}

}  // namespace

ibv_send_wr* WorkLists::chain(std::span<const SendRequest> requests, ibv_ah* datagrams) {
  make_room(sends_, requests.size());
  make_room(elements_, requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const SendRequest& request = requests[i];
    ibv_send_wr& work = sends_[i];
    work.opcode = verbs_opcode(request.opcode);
    work.imm_data = htobe32(request.immediate);
    work.send_flags = (request.signaled ? IBV_SEND_SIGNALED : 0) | (request.fenced ? IBV_SEND_FENCE : 0) |
                      (request.solicited ? IBV_SEND_SOLICITED : 0);
    elements_[i] = element_of(request.local);
    if (const Bytes data = request.inline_data; !data.empty()) {
      elements_[i] = {reinterpret_cast<std::uintptr_t>(data.data()), static_cast<std::uint32_t>(data.size()), 0};
      work.send_flags |= IBV_SEND_INLINE;
    }
    link(work, request.id, elements_[i], i + 1 == requests.size());

    if (datagrams != nullptr)
      work.wr.ud = {datagrams, request.target.qp, request.target.qkey};
    else if (request.opcode == Opcode::compare_swap)
      work.wr.atomic = {request.remote.address, request.compare, request.operand, request.remote.rkey};
    else if (request.opcode == Opcode::fetch_add)
      work.wr.atomic = {request.remote.address, request.operand, 0, request.remote.rkey};
    else
      work.wr.rdma = {request.remote.address, request.remote.rkey};
  }
  return sends_.data();
}

ibv_recv_wr* WorkLists::chain(std::span<const ReceiveRequest> requests) {
  make_room(receives_, requests.size());
  make_room(elements_, requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    elements_[i] = element_of(requests[i].local);
    link(receives_[i], requests[i].id, elements_[i], i + 1 == requests.size());
  }
  return receives_.data();
}

Completion completion_from(const ibv_wc& done) {
  const auto status = static_cast<Status>(done.status);
  if (status != Status::success) [[unlikely]] {
    if (status > Status::rnr_retry_exceeded || done.status == IBV_WC_LOC_ACCESS_ERR)
      throw std::runtime_error(std::string("a request failed: ") + ibv_wc_status_str(done.status));
    return {.id = done.wr_id, .status = status, .qp = done.qp_num};
  }
  const bool has_immediate = (done.opcode & IBV_WC_RECV) != 0 && (done.wc_flags & IBV_WC_WITH_IMM) != 0;
  return {.id = done.wr_id,
          .opcode = opcode_of(done.opcode),
          .has_immediate = has_immediate,
          .byte_length = done.byte_len,
          .qp = done.qp_num,
          .immediate = has_immediate ? be32toh(done.imm_data) : 0,
          .source_qp = done.src_qp};
}

}  // namespace uroce::ibverbs

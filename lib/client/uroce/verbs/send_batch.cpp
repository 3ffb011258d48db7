// The ibv_wr_* calls, which build ordinary requests.
#include "call.hpp"
#include "posting.hpp"

namespace uroce::verbs {
namespace {

SendBatch& batch_of(ibv_qp_ex* qp) { return *own(qp).batch; }

ibv_send_wr& begin_request(ibv_qp_ex* qp, ibv_wr_opcode opcode) {
  SendBatch& batch = batch_of(qp);
  const std::uint64_t operation = opcode == IBV_WR_ATOMIC_WRITE ? IBV_QP_EX_WITH_ATOMIC_WRITE : 1 << opcode;
  if ((batch.operations & operation) == 0)
    batch.error = fail_with(EINVAL, "the operation is not in the QP's send_ops_flags", "ibv_wr_complete");
  ibv_send_wr& wr = batch.requests.emplace_back();
  wr.wr_id = qp->wr_id;
  wr.opcode = opcode;
  wr.send_flags = qp->wr_flags & ~IBV_SEND_INLINE;
  return wr;
}

ibv_send_wr& begin_remote(ibv_qp_ex* qp, ibv_wr_opcode opcode, std::uint32_t rkey, std::uint64_t address) {
  ibv_send_wr& wr = begin_request(qp, opcode);
  wr.wr.rdma = {address, rkey};
  return wr;
}

/// The request that is waiting for its data. If there is none, it fails the batch and returns null.
ibv_send_wr* request_without_data(SendBatch& batch) {
  if (!batch.requests.empty() && batch.requests.back().num_sge == 0) return &batch.requests.back();
  batch.error = fail_with(EINVAL, "data must follow an operation, and only once", "ibv_wr_complete");
  return nullptr;
}

void set_sge_list(ibv_qp_ex* qp, std::size_t count, const ibv_sge* list) {
  SendBatch& batch = batch_of(qp);
  ibv_send_wr* wr = request_without_data(batch);
  if (count > limits::max_sges) batch.error = fail_with(ENOMEM, describe(PostResult::too_many_sges), "ibv_wr_complete");
  if (wr == nullptr || count > limits::max_sges) return;
  wr->num_sge = static_cast<int>(count);
  batch.sges.insert(batch.sges.end(), list, list + count);
}

void set_inline_data_list(ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* list) {
  SendBatch& batch = batch_of(qp);
  ibv_send_wr* wr = request_without_data(batch);
  if (wr == nullptr) return;
  ibv_sge staged{batch.inline_bytes.size(), 0, 0};
  for (const ibv_data_buf& buffer : std::span(list, count)) {
    if (buffer.length > limits::max_inline_bytes - staged.length) {
      batch.error = fail_with(ENOMEM, describe(PostResult::inline_too_long), "ibv_wr_complete");
      return;
    }
    const auto* bytes = static_cast<const std::uint8_t*>(buffer.addr);
    batch.inline_bytes.insert(batch.inline_bytes.end(), bytes, bytes + buffer.length);
    staged.length += buffer.length;
  }
  wr->send_flags |= IBV_SEND_INLINE;
  wr->num_sge = 1;
  batch.sges.push_back(staged);
}

void set_inline_data(ibv_qp_ex* qp, void* address, std::size_t length) {
  const ibv_data_buf only{address, length};
  set_inline_data_list(qp, 1, &only);
}

void abort_batch(ibv_qp_ex* qp) {
  SendBatch& batch = batch_of(qp);
  batch.requests.clear();
  batch.sges.clear();
  batch.inline_bytes.clear();
  batch.error = 0;
  batch.building.unlock();
}

int complete_batch(ibv_qp_ex* qp) {
  SendBatch& batch = batch_of(qp);
  ibv_sge* next = batch.sges.data();
  for (ibv_send_wr& wr : batch.requests) {
    wr.sg_list = std::exchange(next, next + wr.num_sge);
    if ((wr.send_flags & IBV_SEND_INLINE) != 0)
      wr.sg_list->addr += reinterpret_cast<std::uintptr_t>(batch.inline_bytes.data());
  }
  const int error = batch.error != 0 ? errno = batch.error : post_together(own(qp), batch.requests);
  abort_batch(qp);
  return error;
}

}  // namespace

void add_batch_calls(Qp& qp) {
  using std::uint32_t;
  using std::uint64_t;
  qp.wr_start = [](ibv_qp_ex* on) { batch_of(on).building.lock(); };
  qp.wr_complete = complete_batch;
  qp.wr_abort = abort_batch;

  qp.wr_send = [](ibv_qp_ex* on) { begin_request(on, IBV_WR_SEND); };
  qp.wr_send_imm = [](ibv_qp_ex* on, __be32 data) { begin_request(on, IBV_WR_SEND_WITH_IMM).imm_data = data; };
  qp.wr_send_inv = [](ibv_qp_ex* on, uint32_t key) { begin_request(on, IBV_WR_SEND_WITH_INV).invalidate_rkey = key; };
  qp.wr_local_inv = [](ibv_qp_ex* on, uint32_t key) { begin_request(on, IBV_WR_LOCAL_INV).invalidate_rkey = key; };
  qp.wr_rdma_read = [](ibv_qp_ex* on, uint32_t key, uint64_t at) { begin_remote(on, IBV_WR_RDMA_READ, key, at); };
  qp.wr_rdma_write = [](ibv_qp_ex* on, uint32_t key, uint64_t at) { begin_remote(on, IBV_WR_RDMA_WRITE, key, at); };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* on, uint32_t key, uint64_t at, __be32 data) {
    begin_remote(on, IBV_WR_RDMA_WRITE_WITH_IMM, key, at).imm_data = data;
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* on, uint32_t key, uint64_t at, uint64_t compare, uint64_t swap) {
    begin_request(on, IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {at, compare, swap, key};
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* on, uint32_t key, uint64_t at, uint64_t add) {
    begin_request(on, IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {at, add, 0, key};
  };
  qp.wr_atomic_write = [](ibv_qp_ex* on, uint32_t key, uint64_t at, const void* value) {
    begin_remote(on, IBV_WR_ATOMIC_WRITE, key, at);
    set_inline_data(on, const_cast<void*>(value), sizeof(uint64_t));
  };
  qp.wr_bind_mw = [](ibv_qp_ex* on, ibv_mw* mw, uint32_t key, const ibv_mw_bind_info* range) {
    begin_request(on, IBV_WR_BIND_MW).bind_mw = {mw->type == IBV_MW_TYPE_2 ? mw : nullptr, key, *range};
  };

  qp.wr_set_ud_addr = [](ibv_qp_ex* on, ibv_ah* ah, uint32_t peer, uint32_t qkey) {
    if (!batch_of(on).requests.empty()) batch_of(on).requests.back().wr.ud = {ah, peer, qkey};
  };
  qp.wr_set_xrc_srqn = [](ibv_qp_ex* on, uint32_t number) {
    if (!batch_of(on).requests.empty()) batch_of(on).requests.back().qp_type.xrc.remote_srqn = number;
  };
  qp.wr_set_sge = [](ibv_qp_ex* on, uint32_t key, uint64_t at, uint32_t length) {
    const ibv_sge only{at, length, key};
    set_sge_list(on, 1, &only);
  };
  qp.wr_set_sge_list = set_sge_list;
  qp.wr_set_inline_data = set_inline_data;
  qp.wr_set_inline_data_list = set_inline_data_list;
}

}  // namespace uroce::verbs

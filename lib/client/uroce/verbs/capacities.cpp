#include "capacities.hpp"

#include "session.hpp"

namespace uroce::verbs {
namespace {

// A ConnectX keeps each request in a WQE, made of 16-byte segments. An element takes one segment.
constexpr std::uint32_t segment_bytes = 16;
constexpr std::uint32_t wqe_alignment = 64;
constexpr std::uint32_t inline_header_bytes = 4;
constexpr std::uint32_t largest_send_wqe = 1024;

/// What the largest of the operations needs in front of its data.
std::uint32_t wqe_header_bytes(ibv_qp_type type, std::uint64_t operations) {
  std::uint32_t segments = 1;
  if ((operations & (IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV)) != 0)
    segments = 12;
  else if ((operations & (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)) != 0)
    segments = 3;
  else if ((operations & ~(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_SEND_WITH_INV)) != 0)
    segments = 2;
  if (type == IBV_QPT_UD) segments += 3;
  if (type == IBV_QPT_XRC_SEND) segments += 1;
  return segments * segment_bytes;
}

void round_up_sends(ibv_qp_cap& cap, std::uint32_t header_bytes) {
  check_range("max_send_wr", cap.max_send_wr, 0, max_work_requests);
  check_range("max_send_sge", cap.max_send_sge, 0, limits::max_sges);
  check_range("max_inline_data", cap.max_inline_data, 0,
              is_strict() ? largest_send_wqe - header_bytes - inline_header_bytes : limits::max_inline_bytes);
  cap.max_send_sge = std::max(cap.max_send_sge, 1U);
  if (cap.max_send_wr == 0) return;
  const std::uint32_t data_bytes =
      std::max(cap.max_send_sge * segment_bytes, inline_header_bytes + cap.max_inline_data);
  const std::uint32_t wqe_bytes = (header_bytes + data_bytes + wqe_alignment - 1) / wqe_alignment * wqe_alignment;
  cap.max_inline_data = std::min(wqe_bytes - header_bytes - inline_header_bytes, limits::max_inline_bytes);
  cap.max_send_wr = std::min(std::bit_ceil(cap.max_send_wr * wqe_bytes) / wqe_bytes, max_work_requests);
}

void round_up_receives(ibv_qp_cap& cap) {
  check_range("max_recv_wr", cap.max_recv_wr, 0, max_work_requests);
  check_range("max_recv_sge", cap.max_recv_sge, 0, limits::max_sges);
  cap.max_recv_sge = std::bit_ceil(cap.max_recv_sge);
  if (cap.max_recv_wr == 0) return;
  cap.max_recv_wr = std::max(std::bit_ceil(cap.max_recv_wr), wqe_alignment / segment_bytes / cap.max_recv_sge);
}

/// A ring's size is a power of two, and one of its places stays unused.
std::uint32_t all_but_one_of_ring(std::uint32_t least, std::uint32_t most) {
  return std::min(std::bit_ceil(least + 1) - 1, most);
}

}  // namespace

ibv_qp_cap granted_capacity(const ibv_qp_init_attr_ex& asked, std::uint64_t operations) {
  ibv_qp_cap cap = asked.cap;
  round_up_sends(cap, wqe_header_bytes(asked.qp_type, operations));
  if (asked.srq != nullptr || asked.qp_type == IBV_QPT_XRC_SEND)
    cap.max_recv_wr = cap.max_recv_sge = 0;
  else
    round_up_receives(cap);
  return cap;
}

ibv_srq_attr granted_capacity(const ibv_srq_attr& asked) {
  check_range("max_wr", asked.max_wr, 1, max_work_requests);
  check_range("max_sge", asked.max_sge, 0, limits::max_sges);
  return {all_but_one_of_ring(asked.max_wr, max_work_requests),
          all_but_one_of_ring(std::max(asked.max_sge, 1U), limits::max_sges), asked.srq_limit};
}

std::uint32_t granted_cq_depth(std::uint32_t entries) {
  return all_but_one_of_ring(check_range("cqe", entries, 1, max_cq_entries), max_cq_entries);
}

}  // namespace uroce::verbs

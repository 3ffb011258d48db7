#include <array>

#include "completion.hpp"
#include "work_request.hpp"

namespace uroce {

std::string_view describe(PostResult result) {
  static constexpr std::array<std::string_view, 8> texts{
      "posted",
      "the queue is full; poll for completions first, or create a deeper queue",
      "the QP's state does not allow it; connect the QP first",
      "this QP cannot do that; check its type, and whether it uses a shared receive queue",
      "more scatter/gather elements than the queue was created for",
      "more inline data than the QP was created for, or inline data beside a scatter/gather list",
      "an ATOMIC WRITE needs exactly 8 bytes",
      "a UD send needs an address handle on one of this device's links, and a bind needs its binding",
  };
  return texts[static_cast<std::size_t>(result)];
}

std::string_view describe(Status status) {
  switch (status) {
    case Status::success:
      return "SUCCESS";
    case Status::local_length_error:
      return "LOC_LEN_ERR: the message does not fit the posted receive, or exceeds 2 GiB or for UD the MTU; or an "
             "atomic has other than one element";
    case Status::local_qp_operation_error:
      return "LOC_QP_OP_ERR: the QP's type lacks the operation, or the key to invalidate is not a window of type 2 in "
             "this domain";
    case Status::local_protection_error:
      return "LOC_PROT_ERR: a local key, range or access right is wrong";
    case Status::flushed:
      return "WR_FLUSH_ERR: the QP had failed or was disconnected";
    case Status::window_bind_error:
      return "MW_BIND_ERR: the window, the region or its access rights do not allow this binding";
    case Status::bad_response:
      return "BAD_RESP_ERR: the peer's response does not fit the request; check that both ends use one path MTU";
    case Status::remote_invalid_request:
      return "REM_INV_REQ_ERR: the peer refused the request; check its receive size, QP access flags and path MTU";
    case Status::remote_access_error:
      return "REM_ACCESS_ERR: the peer refused the R_Key, range or access right";
    case Status::remote_operation_error:
      return "REM_OP_ERR: the peer could not carry out the request";
    case Status::retry_exceeded:
      return "RETRY_EXC_ERR: the peer stopped answering; check that it runs, that the link is up, and that the whole "
             "path carries frames of this MTU";
    case Status::rnr_retry_exceeded:
      return "RNR_RETRY_EXC_ERR: the peer had no receive posted";
  }
  return "unknown status";
}

std::string_view name_of(EventKind kind) {
  static constexpr std::array<std::string_view, 9> names{
      "CQ_ERR",      "QP_FATAL",   "QP_REQ_ERR",          "QP_ACCESS_ERR",
      "COMM_EST",    "SQ_DRAINED", "QP_LAST_WQE_REACHED", "SRQ_LIMIT_REACHED",
      "DEVICE_FATAL"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace uroce

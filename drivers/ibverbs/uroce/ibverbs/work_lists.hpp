#pragma once

#include <vector>

#include <uroce/ibverbs/handles.hpp>
#include <uroce/transport/completion.hpp>

namespace uroce::ibverbs {

/// Turns bursts of uroce's work requests into verbs' linked lists. A list is valid until the next is made.
class WorkLists {
 public:
  /// `datagrams` is where a UD QP sends, and otherwise null. Neither function takes an empty burst.
  ibv_send_wr* chain(std::span<const SendRequest> requests, ibv_ah* datagrams);
  ibv_recv_wr* chain(std::span<const ReceiveRequest> requests);

 private:
  std::vector<ibv_send_wr> sends_;
  std::vector<ibv_recv_wr> receives_;
  std::vector<ibv_sge> elements_;
};

/// Throws std::runtime_error for a failure that uroce's own device never has, and so has no name for.
Completion completion_from(const ibv_wc& done);

}  // namespace uroce::ibverbs

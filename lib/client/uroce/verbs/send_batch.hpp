#pragma once

#include <infiniband/verbs.h>

#include <mutex>
#include <vector>

namespace uroce::verbs {

/// The requests between `ibv_wr_start` and `ibv_wr_complete`, which are posted together or not at all.
struct SendBatch {
  /// IBV_QP_EX_WITH_*.
  std::uint64_t operations = 0;
  std::mutex building{};
  /// Their `sg_list`s and inline addresses are set when the batch is complete, because the vectors move.
  std::vector<ibv_send_wr> requests{};
  std::vector<ibv_sge> sges{};
  std::vector<std::uint8_t> inline_bytes{};
  int error = 0;
};

}  // namespace uroce::verbs

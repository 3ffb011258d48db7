#pragma once

#include <rdma/rdma_cma.h>

#include <memory>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::ibverbs {

struct Release {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_srq* srq) const { ibv_destroy_srq(srq); }
  void operator()(ibv_qp* qp) const { ibv_destroy_qp(qp); }
  void operator()(ibv_ah* address) const { ibv_destroy_ah(address); }
  void operator()(rdma_event_channel* channel) const { rdma_destroy_event_channel(channel); }
  void operator()(rdma_cm_id* id) const { rdma_destroy_id(id); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// Takes the result of a call that gives null and sets errno when it fails. Throws std::system_error.
template <typename T>
Owned<T> own(T* created, const char* failure) {
  if (created == nullptr) throw_errno(failure);
  return Owned<T>(created);
}

/// Verbs return the error's number; RDMA-CM returns -1 and sets errno. Throws std::system_error.
inline void check(int result, const char* failure) {
  if (result != 0) [[unlikely]]
    throw std::system_error(result > 0 ? result : errno, std::generic_category(), failure);
}

}  // namespace uroce::ibverbs

#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <cstring>
#include <memory>

namespace uroce::verbs {
namespace {

struct AddressInfo : rdma_addrinfo {
  sockaddr_storage source;
  sockaddr_storage destination;

  void set(bool is_source, const sockaddr* address, socklen_t size) {
    if (address == nullptr || size == 0 || size > sizeof source) return;
    void* copy = std::memcpy(is_source ? &source : &destination, address, size);
    (is_source ? ai_src_addr : ai_dst_addr) = static_cast<sockaddr*>(copy);
    (is_source ? ai_src_len : ai_dst_len) = size;
    ai_family = address->sa_family;
  }
};

}  // namespace

extern "C" {

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** res) {
  const bool has_names = node != nullptr || service != nullptr;
  std::unique_ptr<AddressInfo> info(new (std::nothrow) AddressInfo{});
  if (!info || (!has_names && hints == nullptr)) {
    errno = info ? EINVAL : ENOMEM;
    return -1;
  }
  const rdma_addrinfo wanted = hints != nullptr ? *hints : rdma_addrinfo{};
  const bool is_datagram = wanted.ai_qp_type == IBV_QPT_UD || wanted.ai_port_space == RDMA_PS_UDP;
  const bool is_passive = (wanted.ai_flags & RAI_PASSIVE) != 0;
  info->ai_flags = wanted.ai_flags;
  info->ai_qp_type = is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
  info->ai_port_space = is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
  if (wanted.ai_qp_type != 0) info->ai_qp_type = wanted.ai_qp_type;
  if (wanted.ai_port_space != 0) info->ai_port_space = wanted.ai_port_space;
  info->set(true, wanted.ai_src_addr, wanted.ai_src_len);
  info->set(false, wanted.ai_dst_addr, wanted.ai_dst_len);

  if (has_names) {
    addrinfo asked{};
    asked.ai_flags = (is_passive ? AI_PASSIVE : 0) | ((wanted.ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0);
    asked.ai_family = wanted.ai_family;
    asked.ai_socktype = is_datagram ? SOCK_DGRAM : SOCK_STREAM;
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(node, service, &asked, &found)) return error;
    info->set(is_passive, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
  }
  *res = info.release();
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) {
  while (res != nullptr) {
    const std::unique_ptr<AddressInfo> first(static_cast<AddressInfo*>(res));
    res = first->ai_next;
  }
}

}  // extern "C"
}  // namespace uroce::verbs

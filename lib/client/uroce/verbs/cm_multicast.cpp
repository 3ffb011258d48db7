#include <uroce/udp/host_addresses.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

IpAddress group_in(const sockaddr* address) {
  const IpAddress group = udp::address_in(address).value_or(IpAddress{});
  require(group.is_multicast(), "the address is no IPv4 or IPv6 multicast group");
  return group;
}

int join_group(rdma_cm_id* id, const sockaddr* address, bool receives, void* context) {
  const int result = on_id(id, [&](CmId& member) {
    const IpAddress group = group_in(address);
    require(member.is_datagram() && member.verbs != nullptr, "only a UD ID that is bound to an address can join");
    require(std::ranges::count(member.groups, group, &GroupMembership::group) == 0, "the ID has joined already",
            EADDRINUSE);
    Path path = known_path(*member.session, group).value_or(Path{});
    if (const IpAddress bound = address_of(member.route.addr.addr.ibaddr.sgid); bound.is_v4() == group.is_v4())
      path.source = bound;
    member.groups.push_back({group, receives});
    raise_event(member, RDMA_CM_EVENT_MULTICAST_JOIN).param.ud = {context, 0, datagram_vector(member, path),
                                                                  wire::multicast_qp, wire::rdma_cm_qkey};
  });
  return result != 0 ? result : await_event(id);
}

}  // namespace

void finish_joining(CmEvent& event) {
  if (event.event != RDMA_CM_EVENT_MULTICAST_JOIN || event.id->qp == nullptr) return;
  const ibv_gid& gid = event.param.ud.ah_attr.grh.dgid;
  bool receives = false;
  on_id(event.id, [&](const CmId& member) {
    receives = std::ranges::any_of(member.groups,
                                   [&](const auto& one) { return one.group == address_of(gid) && one.receives; });
  });
  if (receives) event.status = -ibv_attach_mcast(event.id->qp, &gid, 0);
  if (event.status != 0) event.event = RDMA_CM_EVENT_MULTICAST_ERROR;
}

extern "C" {

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) { return join_group(id, addr, true, context); }

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  const rdma_cm_join_mc_attr_ex& asked = *mc_join_attr;
  if (asked.comp_mask != (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
      asked.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
    return minus_one_for(fail_with(EINVAL, "it needs an address and a known join flag", __func__));
  return join_group(id, asked.addr, asked.join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER, context);
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  ibv_gid gid{};
  bool is_attached = false;
  const int result = on_id(id, [&](CmId& member) {
    const IpAddress group = group_in(addr);
    const auto left = std::erase_if(member.groups, [&](const GroupMembership& one) { return one.group == group; });
    require(left != 0, "the ID has not joined the group", EADDRNOTAVAIL);
    gid = gid_of(group);
    is_attached = id->qp != nullptr && own(id->qp).groups.contains(group);
  });
  return is_attached ? minus_one_for(ibv_detach_mcast(id->qp, &gid, 0)) : result;
}

}  // extern "C"
}  // namespace uroce::verbs

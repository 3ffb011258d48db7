// What the device says of itself.
#include "query.hpp"

#include <uroce/attach/device_files.hpp>

#include "call.hpp"

namespace uroce::verbs {
namespace {

void require_port(std::uint32_t port) { require(port == only_port, "the device has only port 1"); }

ibv_device_attr device_attributes(const Session& session) {
  ibv_device_attr device{};
  std::string_view(UROCE_VERSION).copy(device.fw_ver, sizeof device.fw_ver - 1);
  device.node_guid = device.sys_image_guid = htobe64(session.port().guid);
  device.max_mr_size = UINT64_MAX;
  device.page_size_cap = ~std::uint64_t{0xFFF};
  device.vendor_id = attach::vendor_id;
  device.vendor_part_id = attach::part_id;
  device.hw_ver = attach::hardware_version;
  device.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                            IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
                            IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_XRC | IBV_DEVICE_BAD_PKEY_CNTR |
                            IBV_DEVICE_BAD_QKEY_CNTR;
  device.max_qp = session.max_qps();
  device.max_qp_wr = device.max_srq_wr = max_work_requests;
  device.max_sge = device.max_sge_rd = device.max_srq_sge = limits::max_sges;
  device.max_cq = device.max_pd = device.max_ah = device.max_srq = max_objects;
  device.max_cqe = max_cq_entries;
  device.max_mr = device.max_mw = max_keyed_objects;
  // A QP may be given more, but programs such as perftest make their peer use these, and a ConnectX has no more.
  device.max_qp_rd_atom = ConnectOptions{}.responder_resources;
  device.max_qp_init_rd_atom = ConnectOptions{}.initiator_depth;
  device.max_res_rd_atom = device.max_qp * device.max_qp_rd_atom;
  device.atomic_cap = IBV_ATOMIC_HCA;
  device.max_mcast_grp = device.max_mcast_qp_attach = device.max_total_mcast_qp_attach = max_memberships;
  device.max_pkeys = 1;
  device.local_ca_ack_delay = 15;
  device.phys_port_cnt = 1;
  return device;
}

ibv_port_attr port_attributes(Session& session) {
  constexpr std::uint8_t link_up = 5;
  constexpr std::uint8_t link_disabled = 3;
  ibv_port_attr port{};
  const bool is_up = session.has_daemon() && session.port().link.is_up;
  port.state = is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  port.phys_state = is_up ? link_up : link_disabled;
  port.max_mtu = IBV_MTU_4096;
  port.active_mtu = verbs_mtu_of(active_mtu(session));
  port.gid_tbl_len = gid_table_size;
  port.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS;
  port.max_msg_sz = wire::max_message_bytes;
  port.pkey_tbl_len = port.max_vl_num = 1;
  port.active_width = port_rate(session).width_code();
  port.active_speed = port_rate(session).speed_code;
  port.link_layer = IBV_LINK_LAYER_ETHERNET;
  port.flags = IBV_QPF_GRH_REQUIRED;
  for_each_shard_in(session.attachment().shards(), [&](ShardIndex shard) {
    const Counters& counters = session.attachment().shard(shard).device().counters();
    port.bad_pkey_cntr += counters.dropped(Drop::wrong_pkey);
    port.qkey_viol_cntr += counters.dropped(Drop::wrong_qkey);
  });
  return port;
}

/// A program may have been built with a shorter or a longer struct.
template <typename T>
void copy_out(const T& value, void* into, std::size_t size) {
  std::memset(into, 0, size);
  std::memcpy(into, &value, std::min(size, sizeof value));
}

int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr* attributes, std::size_t size) {
  return locked(session_of(context), [&](Session& session) {
    require_port(port);
    copy_out(port_attributes(session), attributes, size);
  });
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* /*input*/, ibv_device_attr_ex* attributes,
                    std::size_t size) {
  ibv_device_attr_ex extended{};
  std::uint32_t highest_rate = 0;
  locked(session_of(context), [&](const Session& session) { highest_rate = port_rate(session).kilobits_per_second(); });
  extended.orig_attr = device_attributes(session_of(context));
  extended.device_cap_flags_ex = extended.orig_attr.device_cap_flags;
  extended.phys_port_cnt_ex = 1;
  extended.completion_timestamp_mask = INT64_MAX;
  extended.hca_core_clock = 1'000'000;  // kHz
  extended.max_dm_size = max_device_memory;
  extended.packet_pacing_caps = {1, highest_rate,
                                 1 << IBV_QPT_RC | 1 << IBV_QPT_UC | 1 << IBV_QPT_UD | 1 << IBV_QPT_XRC_SEND};
  if (can_populate_pages()) {
    constexpr std::uint32_t messages = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    constexpr std::uint32_t unreliable = messages | IBV_ODP_SUPPORT_WRITE;
    constexpr std::uint32_t reliable = unreliable | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    extended.odp_caps = {IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT, {reliable, unreliable, messages}};
    extended.xrc_odp_caps = reliable & ~IBV_ODP_SUPPORT_RECV;
  }
  copy_out(extended, attributes, size);
  return 0;
}

}  // namespace

void add_query_calls(Context& context) {
  context.query_port = query_port;
  context.query_device_ex = query_device_ex;
  context.context.ops._compat_query_device = ibv_query_device;
  context.context.ops._compat_query_port = ibv_query_port;
}

extern "C" {

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  *device_attr = device_attributes(session_of(context));
  return 0;
}

// In brackets, because it is also a macro.
int(ibv_query_port)(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                    offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t port_num, int index, __be16* pkey) {
  return minus_one_for(guarded([&] {
    require_port(port_num);
    require(index == 0, "the P_Key table has only index 0");
    *pkey = htobe16(wire::default_pkey);
  }));
}

int ibv_get_pkey_index(ibv_context* /*context*/, std::uint8_t port_num, __be16 pkey) {
  return minus_one_for(guarded([&] {
    require_port(port_num);
    require(be16toh(pkey) == wire::default_pkey, "the only P_Key is 0xffff", ENOENT);
  }));
}

}  // extern "C"
}  // namespace uroce::verbs

#include "paths.hpp"

#include <uroce/attach/host_addresses.hpp>

#include "call.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

Path look_up(Session& session, const IpAddress& destination) {
  if (const std::optional<Path> known = known_path(session, destination)) return *known;
  const control::Notice answer = session.ask({.handle = session.fresh_handle(), .path = {.destination = destination}});
  require(answer.failure != control::Failure::no_neighbour,
          "the destination does not answer ARP or neighbour discovery", ETIMEDOUT);
  require(answer.kind == control::Notice::Kind::resolved,
          "the destination is not on this host, and the daemon has no route to it; `uroce run --link udp` reaches "
          "other hosts",
          ENETUNREACH);
  return answer.path;
}

}  // namespace

std::optional<Path> known_path(const Session& session, const IpAddress& destination) {
  const attach::Welcome& port = session.port();
  const IpAddress target = attach::canonical(destination);
  if (!target.is_multicast() && !port.addresses.holds(target)) return std::nullopt;
  return Path{.source_mac = port.mac,
              .destination_mac = target.is_multicast() ? target.multicast_mac() : port.mac,
              .vlan = port.vlan,
              .source = port.addresses.source_for(target),
              .destination = target};
}

bool can_send_from(const Session& session, const Path& path, const IpAddress& source) {
  return source.is_v4() == path.destination.is_v4() &&
         (path.is_local() || path.destination.is_multicast() || session.port().addresses.is_wired(source));
}

Path path_for(Session& session, const ibv_ah_attr& vector) {
  const IpAddress source = session.port().addresses.at(vector.grh.sgid_index).value_or(IpAddress{});
  const IpAddress destination = address_of(vector.grh.dgid);
  require(vector.port_num == only_port, "the device has only port 1");
  require(vector.is_global != 0, "RoCE needs is_global and a GID; with ibv_rc_pingpong and its kin, add -g 0");
  require(!source.is_zero(), "sgid_index names an empty slot; `ibv_devinfo -v` lists the GIDs");
  require(!destination.is_zero(), "the destination GID is zero");
  require(source.is_v4() == destination.is_v4(), "one GID is IPv4 and the other IPv6");

  Path path = look_up(session, destination);
  require(can_send_from(session, path, source),
          "only the daemon's own addresses reach other hosts; use their sgid_index", ENETUNREACH);
  path.link = 0;
  path.source = source;
  path.traffic_class = vector.grh.traffic_class;
  path.flow_label = vector.grh.flow_label & 0xFFFFF;  // UCX sets the bits above
  // Programs written for InfiniBand give 0 or 1, which Linux replaces too.
  if (vector.grh.hop_limit > 1) path.hop_limit = vector.grh.hop_limit;
  if (path.vlan.tagged()) path.vlan.priority = vector.sl & 7;
  return path;
}

ibv_ah_attr vector_for(const Session& session, const Path& path) {
  const attach::AddressList& table = session.port().addresses;
  ibv_ah_attr vector{};
  vector.grh = {gid_of(attach::canonical(path.destination)), path.flow_label,
                table.slot_of(table.source_for(path.source)).value_or(0), path.hop_limit, path.traffic_class};
  vector.sl = path.vlan.priority;
  vector.is_global = 1;
  vector.port_num = only_port;
  return vector;
}

extern "C" {

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return create(session_of(pd->context), [&](Session& session) -> ibv_ah* {
    const Users::Hold domain = session.objects().pds.live(pd).users.hold();
    const AddressHandle address(path_for(session, *attr));
    auto& pool = session.objects().ahs;
    pool.require_room(max_objects);
    const ibv_ah shown{pd->context, pd, pool.fresh_handle()};
    return &pool.add(shown.handle, std::make_unique<Ah>(shown, address, domain));
  });
}

int ibv_destroy_ah(ibv_ah* ah) {
  return locked(session_of(ah->context),
                [&](Session& session) { session.objects().ahs.remove(session.objects().ahs.to_destroy(ah).handle); });
}

int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port_num, ibv_wc* wc, ibv_grh* grh, ibv_ah_attr* ah_attr) {
  return minus_one_for(locked(session_of(context), [&](const Session& session) {
    require(port_num == only_port && (wc->wc_flags & IBV_WC_GRH) != 0, "this is no UD receive of port 1");
    const auto* header = reinterpret_cast<const std::uint8_t*>(grh);
    const std::uint32_t first_word = load_be32(header);
    Path back{.source = address_of(grh->dgid),
              .destination = address_of(grh->sgid),
              .traffic_class = static_cast<std::uint8_t>(first_word >> 20),
              .flow_label = first_word & 0xFFFFF};
    if (first_word >> 28 != 6) {
      const std::uint8_t* ipv4 = header + datagram_header_bytes - wire::ipv4_bytes;
      back = {.source = IpAddress::load_v4(ipv4 + 16),
              .destination = IpAddress::load_v4(ipv4 + 12),
              .traffic_class = ipv4[1]};
    }
    back.traffic_class &= ~wire::ecn_mask;
    *ah_attr = vector_for(session, back);
  }));
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, std::uint8_t port_num) {
  ibv_ah_attr vector{};
  return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &vector) == 0 ? ibv_create_ah(pd, &vector) : nullptr;
}

int ibv_resolve_eth_l2_from_gid(ibv_context* context, ibv_ah_attr* attr, std::uint8_t* eth_mac, std::uint16_t* vid) {
  return locked(session_of(context), [&](Session& session) {
    const Path path = path_for(session, *attr);
    std::ranges::copy(path.destination_mac.bytes, eth_mac);
    if (vid != nullptr) *vid = path.vlan.tagged() ? path.vlan.id : 0xFFFF;
  });
}

}  // extern "C"
}  // namespace uroce::verbs

#include "adapter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>

namespace uroce::ibverbs {
namespace {

Owned<ibv_context> open_device(const std::string& name) {
  int count = 0;
  const Owned<ibv_device*> list(ibv_get_device_list(&count));
  std::vector<std::string_view> names;
  for (ibv_device* device : std::span(list.get(), list ? count : 0))
    if (names.emplace_back(ibv_get_device_name(device)) == name)
      return own(ibv_open_device(device), "cannot open the RDMA device; check your access to /dev/infiniband");
  throw std::invalid_argument(fmt::format("there is no RDMA device \"{}\"; {}", printable(name),
                                          names.empty()
                                              ? "this machine has none, so load its NIC's driver, or leave out --verbs"
                                              : fmt::format("this machine has {}", joined(names))));
}

}  // namespace

Adapter::Adapter(std::string name) : name_(std::move(name)), context_(open_device(name_)) {
  check(ibv_query_device(context(), &limits_), "cannot query the RDMA device");
}

ibv_mtu Adapter::active_mtu(std::uint8_t port) const {
  ibv_port_attr attributes{};
  check(ibv_query_port(context(), port, &attributes), "cannot query the RDMA device's port");
  return attributes.active_mtu;
}

std::vector<IpAddress> Adapter::addresses() const {
  std::vector<ibv_gid_entry> entries(1024);
  entries.resize(std::max<ssize_t>(0, ibv_query_gid_table(context(), entries.data(), entries.size(), 0)));
  std::vector<IpAddress> found;
  for (const ibv_gid_entry& entry : entries)
    if (const IpAddress address = IpAddress::load_v6(entry.gid.raw);
        entry.gid_type == IBV_GID_TYPE_ROCE_V2 && !address.is_link_local())
      found.push_back(address);
  return found;
}

}  // namespace uroce::ibverbs

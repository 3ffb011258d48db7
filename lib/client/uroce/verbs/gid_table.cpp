// The calls that read the GID table.
#include <net/if.h>

#include <uroce/attach/host_addresses.hpp>

#include "call.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

/// Nothing for an empty slot.
std::optional<IpAddress> table_entry(const Session& session, std::uint32_t port, std::uint32_t index) {
  require(port == only_port, "the device has only port 1");
  require(index < gid_table_size, "the GID index is past the table's end");
  return session.port().addresses.at(index);
}

ibv_gid_entry full_entry(const IpAddress& address, std::uint32_t index) {
  return {gid_of(address), index, only_port, IBV_GID_TYPE_ROCE_V2,
          if_nametoindex(attach::interface_with(address).c_str())};
}

/// A program may have been built with a longer struct.
void store_entry(const ibv_gid_entry& entry, void* into, std::size_t size) {
  std::memset(into, 0, size);
  std::memcpy(into, &entry, sizeof entry);
}

}  // namespace

extern "C" {

int ibv_query_gid(ibv_context* context, std::uint8_t port_num, int index, ibv_gid* gid) {
  return minus_one_for(locked(session_of(context), [&](const Session& session) {
    *gid = gid_of(table_entry(session, port_num, index).value_or(IpAddress{}));
  }));
}

/// Private to rdma-core, but perftest and ibv_devinfo call it. 1 is RoCE v2.
int ibv_query_gid_type(ibv_context* context, std::uint8_t port_num, unsigned index, int* type) {
  return minus_one_for(locked(session_of(context),
                              [&](const Session& session) { *type = table_entry(session, port_num, index) ? 1 : 0; }));
}

int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port_num, std::uint32_t gid_index, ibv_gid_entry* entry,
                      std::uint32_t flags, std::size_t entry_size) {
  return locked(session_of(context), [&](const Session& session) {
    require(flags == 0 && entry_size >= sizeof *entry, "no flags are defined");
    const std::optional<IpAddress> address = table_entry(session, port_num, gid_index);
    if (!address) refuse(ENODATA, "the GID table's slot is empty");
    store_entry(full_entry(*address, gid_index), entry, entry_size);
  });
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t max_entries, std::uint32_t flags,
                             std::size_t entry_size) {
  std::size_t count = 0;
  const int error = locked(session_of(context), [&](const Session& session) {
    const attach::AddressList& table = session.port().addresses;
    require(flags == 0 && entry_size >= sizeof *entries, "no flags are defined");
    require(max_entries >= table.all().size(), "the GID table has more entries than there is room for");
    for (std::uint32_t index = 0; index < gid_table_size; ++index)
      if (const std::optional<IpAddress> address = table.at(index))
        store_entry(full_entry(*address, index), reinterpret_cast<char*>(entries) + count++ * entry_size, entry_size);
  });
  return error != 0 ? -error : static_cast<ssize_t>(count);
}

}  // extern "C"
}  // namespace uroce::verbs

#pragma once

#include <map>

#include <uroce/control/messages.hpp>

namespace uroce::control {

/// Who has each RDMA-CM port, and on which addresses. The rules are those of Linux's cma.c, except that a loopback
/// address is an address like any other, and no wildcard.
class PortTable {
 public:
  struct Binding {
    Handle handle{};
    std::uint64_t service_id = 0;
    /// Zero stands for all.
    IpAddress address{};
    bool only_own_family = false;
    bool reuses_address = false;
    /// It takes requests from its own port too.
    bool local = false;
    bool is_listening = false;
    /// How many more requests may wait for the application.
    std::uint32_t room = 0;

    bool covers(const IpAddress& other) const;
  };

  bool is_free(std::uint64_t service_id) const { return !by_service_.contains(service_id); }
  /// Another binding that rules this one out, or null.
  const Binding* rival_of(const Binding& binding) const;
  /// Where a request to the address goes, or null.
  Binding* find(std::uint64_t service_id, const IpAddress& address);
  Binding* find(Handle handle);

  /// The handle must be new.
  void add(const Binding& binding);
  void remove(Handle handle);

 private:
  using ByService = std::multimap<std::uint64_t, Binding>;

  ByService by_service_;
  std::map<Handle, ByService::iterator> by_handle_;
};

}  // namespace uroce::control

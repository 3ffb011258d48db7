#pragma once

#include <uroce/bench/plan.hpp>
#include <uroce/host/host.hpp>

#include "command.hpp"

namespace uroce::cli {

using bench::Role;

/// The options of every command that owns a port.
std::vector<Option> port_options();
Option allow_option();
/// What those options say, with no defaults added.
HostOptions port_as_given(const Arguments& arguments);

/// A memif link's client is 192.0.2.2 and 2001:db8::2, and its server .1 and ::1, unless --address says otherwise. They
/// run on the first and the second CPU, unless --lcores does.
HostOptions host_options(const Arguments& arguments, Role role);
/// For a server that a client starts itself: on the client's link and VLAN.
HostOptions own_peer_options(const Arguments& arguments, const HostOptions& client);
/// Throws std::invalid_argument for an option that the device of --verbs cannot obey.
void check_verbs_options(const Arguments& arguments, Role role);

/// An integer option's value, if it is given.
std::optional<std::uint64_t> integer_in(const Arguments& arguments, const std::string& key, std::uint64_t least,
                                        std::uint64_t most);

}  // namespace uroce::cli

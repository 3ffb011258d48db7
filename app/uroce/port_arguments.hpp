#pragma once

#include <uroce/bench/plan.hpp>
#include <uroce/host/host.hpp>

#include "command.hpp"

namespace uroce::cli {

using bench::Role;

/// The options of every command that owns a port.
std::vector<Option> port_options();
Option allow_option();
/// The arguments of each port. Each --link starts one, and has the addresses, lcores and so on that follow it.
std::vector<Arguments> arguments_by_port(const Arguments& arguments);
/// What one port's options say, with no defaults added.
HostOptions port_as_given(const Arguments& arguments);

/// A memif link's client is 192.0.2.2 and 2001:db8::2, and its server .1 and ::1, unless --address says otherwise. They
/// run on the first and the second CPU, unless --lcores does.
std::vector<HostOptions> ports_in(const Arguments& arguments, Role role);
/// For a server that a client starts itself: on the client's links and VLANs.
std::vector<HostOptions> own_peer_ports(const Arguments& arguments, std::span<const HostOptions> client);
/// The addresses in PEER, which has commas between them.
std::vector<IpAddress> peers_in(const Arguments& arguments);
/// Throws std::invalid_argument for an option that the device of --verbs cannot obey.
void check_verbs_options(const Arguments& arguments, Role role);

/// An integer option's value, if it is given.
std::optional<std::uint64_t> integer_in(const Arguments& arguments, const std::string& key, std::uint64_t least,
                                        std::uint64_t most);

}  // namespace uroce::cli

#pragma once

#include <filesystem>

#include <uroce/shm/message_socket.hpp>
#include <uroce/udp/port.hpp>

// The daemon that `uroce run` starts. It joins the programs of one host to each other, and on a udp link to other hosts
// too. It ends after the last program.
namespace uroce::job {

/// The hidden subcommand that calls `run_private_daemon`. It takes the socket, and the options `--link` and `--allow`.
inline constexpr const char* private_daemon_subcommand = "private-daemon";

/// With no link, the daemon reaches no other host.
using DaemonLink = std::optional<udp::Settings>;

/// The socket of the private daemon that this user's programs share, if they ask for this link in this network
/// namespace.
std::filesystem::path shared_private_socket(const DaemonLink& link);

/// Connects to the daemon at `socket`. If there is none, it starts this program again as that daemon.
shm::MessageSocket join_private_daemon(const std::filesystem::path& socket, const DaemonLink& link);

/// Serves the listening socket on standard input, with the link's socket as descriptor 3. Throws std::invalid_argument
/// if standard input is anything else.
void run_private_daemon(const std::filesystem::path& socket, const DaemonLink& link);

}  // namespace uroce::job

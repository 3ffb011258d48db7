#pragma once

#include <filesystem>

#include <uroce/shm/message_socket.hpp>

// A daemon with no wire, which joins the programs of one host to each other, and ends after the last one.
namespace uroce::broker {

/// The hidden subcommand that calls `run_private_daemon`. Its one argument is the socket.
inline constexpr const char* private_daemon_subcommand = "private-daemon";

/// The socket of the private daemon that this user's programs share, in this network namespace.
std::filesystem::path shared_private_socket();

/// Connects to the daemon at `socket`. If there is none, it starts this program again as that daemon.
shm::MessageSocket join_private_daemon(const std::filesystem::path& socket);

/// Serves the listening socket on standard input. Throws std::invalid_argument if that is anything else.
void run_private_daemon(const std::filesystem::path& socket);

}  // namespace uroce::broker

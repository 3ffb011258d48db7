#pragma once

#include <uroce/shm/message_socket.hpp>

namespace uroce::cli {

/// Of the private daemon that this user's programs share, in this network namespace.
std::filesystem::path shared_private_socket();
/// Starts the daemon, unless it is running.
shm::MessageSocket connect_to_private_daemon(const std::filesystem::path& socket);

}  // namespace uroce::cli

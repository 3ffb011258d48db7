#pragma once

#include <filesystem>
#include <functional>

#include <uroce/shm/message_socket.hpp>

// A daemon with no wire, which joins the programs of one host to each other, and ends after the last one.
namespace uroce::broker {

/// Connects to the daemon at `socket`. If there is none, `start` is given its listener, and must start a process that
/// calls `run_private_daemon` with that.
shm::MessageSocket join_private_daemon(const std::filesystem::path& socket,
                                       const std::function<void(const FileDescriptor& listener)>& start);

void run_private_daemon(FileDescriptor listener, const std::filesystem::path& socket);

}  // namespace uroce::broker

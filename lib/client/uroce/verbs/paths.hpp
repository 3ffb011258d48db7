#pragma once

#include "session.hpp"

// From verbs' address vectors to paths, and back.
namespace uroce::verbs {

/// The path, if it needs no lookup: to a group, or to an address of the GID table. Its source is only a suggestion.
std::optional<Path> known_path(const Session& session, const IpAddress& destination);
/// Whether frames on the path may carry this address of the GID table as their source.
bool can_send_from(const Session& session, const Path& path, const IpAddress& source);
/// Waits for the daemon, unless the path is known.
Path path_for(Session& session, const ibv_ah_attr& vector);
ibv_ah_attr vector_for(const Session& session, const Path& path);

}  // namespace uroce::verbs

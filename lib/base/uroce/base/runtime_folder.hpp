#pragma once

#include <filesystem>
#include <optional>

namespace uroce {

/// Where this user's named links and daemons live: $UROCE_RUNTIME_DIR, or else /tmp/uroce-$UID. It is made if it is
/// missing, and refused if anybody else could enter it.
std::filesystem::path runtime_folder();
/// $UROCE_RUNTIME_DIR, unless that is unset or empty.
std::optional<std::filesystem::path> chosen_runtime_folder();

/// The control socket of this user's daemon, unless its configuration names another.
inline std::filesystem::path default_control_socket() { return runtime_folder() / "uroced.sock"; }
/// Where the systemd unit puts it.
inline constexpr const char* system_control_socket = "/run/uroce/uroced.sock";

}  // namespace uroce

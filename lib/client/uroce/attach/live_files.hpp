#pragma once

namespace uroce::attach {

/// In the folder of a job's device files. See `DeviceFileServer`.
inline constexpr const char* refresh_socket_name = "files.sock";

/// Waits until `uroce run` has refreshed the device's files, if the path may name one that changes. Only the preload
/// has it. It allocates nothing, and leaves errno alone.
[[gnu::visibility("hidden")]] void refresh_if_live(const char* path);

}  // namespace uroce::attach

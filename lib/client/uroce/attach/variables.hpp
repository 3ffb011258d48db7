#pragma once

#include <cstdlib>

/// Defined by the preloaded hooks: the value that a variable of uroce's had when the process began.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* uroce_saved_variable(const char* name);

// The environment through which `uroce run` tells the processes of its job what to do.
namespace uroce::attach::variable {

inline constexpr const char* socket = "UROCE_SOCKET";
inline constexpr const char* job = "UROCE_JOB";
/// The process ID of the `uroce run`.
inline constexpr const char* launcher = "UROCE_LAUNCHER";
inline constexpr const char* capture = "UROCE_CAPTURE";
inline constexpr const char* capture_header = "UROCE_CAPTURE_HEADER";
inline constexpr const char* impairment = "UROCE_IMPAIR";
inline constexpr const char* counters = "UROCE_COUNTERS";
inline constexpr const char* verbose = "UROCE_VERBOSE";
inline constexpr const char* strict = "UROCE_STRICT";
inline constexpr const char* findings = "UROCE_FINDINGS";
inline constexpr const char* device_files = "UROCE_DEVICE_FILES";

/// Like getenv, but it also works in a program that has cleared its environment.
inline const char* value_of(const char* name) {
  const char* value = std::getenv(name);
  const bool was_cleared = value == nullptr && uroce_saved_variable != nullptr && std::getenv(job) == nullptr;
  return was_cleared ? uroce_saved_variable(name) : value;
}

}  // namespace uroce::attach::variable

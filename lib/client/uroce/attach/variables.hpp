#pragma once

// The environment through which `uroce run` tells the processes of its job what to do.
namespace uroce::attach::variable {

inline constexpr const char* socket = "UROCE_SOCKET";
inline constexpr const char* job = "UROCE_JOB";
inline constexpr const char* capture = "UROCE_CAPTURE";
inline constexpr const char* capture_header = "UROCE_CAPTURE_HEADER";
inline constexpr const char* impairment = "UROCE_IMPAIR";
inline constexpr const char* counters = "UROCE_COUNTERS";
inline constexpr const char* verbose = "UROCE_VERBOSE";
inline constexpr const char* strict = "UROCE_STRICT";
inline constexpr const char* findings = "UROCE_FINDINGS";
inline constexpr const char* device_files = "UROCE_DEVICE_FILES";

}  // namespace uroce::attach::variable

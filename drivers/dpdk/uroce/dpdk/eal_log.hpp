#pragma once

#include <string>

// DPDK says why a call failed only in its log, so the log is kept for error messages instead of being printed.
namespace uroce::dpdk {

/// With `echo`, the log goes to standard error as well.
void capture_log(bool echo);
/// Forgets what has been logged so far.
void clear_log();
/// What has been logged since, on one line, or failing that the meaning of `error_number`.
std::string explain_failure(int error_number);

}  // namespace uroce::dpdk

#pragma once

#include <atomic>
#include <csignal>

namespace uroce {

/// Set by Ctrl-C, SIGTERM or SIGHUP, once `catch_stop_signals` has been called.
inline std::atomic<int> stop_requested = 0;

inline void catch_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop_requested = 1; });
  // Under nohup it stays ignored.
  if (std::signal(SIGHUP, [](int) { stop_requested = 1; }) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

}  // namespace uroce

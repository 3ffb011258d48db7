#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>

namespace uroce::views {

/// One line on a terminal, rewritten in place and gone at the end.
class ProgressLine : Pinned {
 public:
  static constexpr Duration interval = std::chrono::milliseconds(200);

  ~ProgressLine() {
    if (shown_) std::fputs("\r\x1b[K", stderr);
  }

  /// Shows what `describe()` returns, if that is due. Returns when it is next due.
  Time update(Time now, auto&& describe) {
    if (now < due_) return due_;
    show(describe());
    return due_ = now + interval;
  }

  void show(const std::string& text) {
    std::fputs(('\r' + text + "\x1b[K").c_str(), stderr);
    shown_ = true;
  }

 private:
  Time due_ = isatty(STDERR_FILENO) != 0 ? Time{} : never;
  bool shown_ = false;
};

}  // namespace uroce::views

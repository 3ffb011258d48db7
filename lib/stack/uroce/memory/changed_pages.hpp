#pragma once

#include <cstdint>

namespace uroce::memory {

/// What the process itself may still do with pages that it has registered.
enum class PageState : std::uint8_t { writable, read_only, inaccessible, unmapped };

/// Pages that are no longer as they were when they were registered.
struct ChangedPages {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  PageState state = PageState::unmapped;
};

}  // namespace uroce::memory

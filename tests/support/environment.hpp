#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace uroce::test {

inline std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

/// Whether the tests that take long or need much memory are wanted.
inline bool full_tests() { return number_from_environment("UROCE_FULL_TESTS", 0) != 0; }

}  // namespace uroce::test

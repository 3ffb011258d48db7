#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Opcodes as people type them: a number, or words in any case and order, such as "rc-write-first" or "SEND_ONLY_IMM".
// Both calls throw std::invalid_argument.
namespace uroce::inspect {

/// Every opcode whose name has all the words.
std::vector<std::uint8_t> opcodes_named(std::string_view text);
/// The plainest of those: RC, Only and no immediate, unless the words say otherwise.
std::uint8_t parse_opcode(std::string_view text);

}  // namespace uroce::inspect

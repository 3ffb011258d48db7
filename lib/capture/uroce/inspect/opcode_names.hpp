#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <uroce/wire/cm_message.hpp>

// Opcodes as people type them: a number, or words in any case and order, such as "rc-write-first" or "SEND_ONLY_IMM".
namespace uroce::inspect {

/// Trimmed and in lower case, with _ for each - or space.
std::string snake_case(std::string_view text);
/// Every opcode whose name has all the words. Throws std::invalid_argument if there is none.
std::vector<std::uint8_t> opcodes_named(std::string_view text);
/// The simplest opcode of that name: RC, Only and no immediate, unless the words say otherwise.
std::uint8_t parse_opcode(std::string_view text);
/// "req", "cm-rep", "SIDR_REQ".
std::optional<wire::CmKind> cm_kind_named(std::string_view text);

}  // namespace uroce::inspect

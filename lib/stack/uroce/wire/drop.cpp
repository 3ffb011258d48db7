#include "drop.hpp"

#include <fmt/format.h>

#include <array>

namespace uroce {
namespace {

struct Wording {
  std::string_view name;
  std::string_view sentence;
};

#define UROCE_WORDING(name, sentence) Wording{#name, sentence},
constexpr std::array wordings{UROCE_DROP_REASONS(UROCE_WORDING) Wording{"none", "nothing is wrong"}};
#undef UROCE_WORDING

}  // namespace

std::string_view name_of(Drop reason) { return wordings[static_cast<std::size_t>(reason)].name; }

std::string Fault::to_string() const {
  return fmt::format(fmt::runtime(wordings[static_cast<std::size_t>(reason)].sentence), received, expected);
}

}  // namespace uroce

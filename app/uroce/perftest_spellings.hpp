#pragma once

#include "command.hpp"

namespace uroce::cli {

/// The options of perftest that `bench` spells otherwise, does not need or lacks. They are left out of the help.
std::vector<Option> perftest_options();
/// The same arguments in `bench`'s own words. Throws std::invalid_argument where both spellings are given, or
/// for an option that `bench` cannot honour. One that makes no difference gets a note.
Arguments in_own_words(Arguments arguments);

}  // namespace uroce::cli

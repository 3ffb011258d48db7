#pragma once

#include <uroce/fabric/live_switch.hpp>

#include "output.hpp"

// `links` has the name of each host's link.
namespace uroce::cli {

Json switch_object(const fabric::LiveSwitch& live, const std::vector<std::string>& links, Duration elapsed);
void print_switch_table(const fabric::LiveSwitch& live, const std::vector<std::string>& links);

}  // namespace uroce::cli

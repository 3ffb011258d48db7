#pragma once

#include <uroce/scenario/scenario.hpp>

namespace uroce::scenario {

/// `path` for one of several runs that all name it: "link.pcap" becomes "link-LABEL.pcap". A pipe, a device or an
/// inherited descriptor keeps its name.
std::string capture_path_for(const Run& run, const std::string& path);

/// Gives each run a label, and its own file for each capture that several runs name.
void separate_captures(std::vector<Run>& runs);

}  // namespace uroce::scenario

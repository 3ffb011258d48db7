#pragma once

#include <map>
#include <set>

#include <uroce/base/file_set.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/fabric/network.hpp>
#include <uroce/pcap/capture_path.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::fabric {

/// Adds the files that the cables name to a command's outputs. Throws std::invalid_argument if one cannot be written,
/// or is another of the command's files, or holds something other than a capture.
inline void check_captures(const Topology& topology, FileSet& files) {
  std::set<std::string> names;
  std::set<std::filesystem::path> targets;
  for (const Cable& cable : topology.cables) {
    if (cable.capture.empty() || !names.insert(cable.capture).second) continue;
    if (!targets.insert(resolved_path(cable.capture)).second) continue;
    const OutputFile writable(cable.capture, OutputFile::Replace::at_first_write);
    files.add_output(cable.capture, "a link's capture");
    parse_capture_path(cable.capture);
  }
}

/// Writes the pcap files that a network's cables name. Cables that name the same file share it.
class Captures : Pinned {
 public:
  /// `epoch` is the Unix time of the network's time 0. Throws std::invalid_argument if a file cannot be made.
  explicit Captures(Network& network, Duration epoch = {}) {
    const std::vector<Cable>& cables = network.topology().cables;
    for (std::size_t cable = 0; cable < cables.size(); ++cable) {
      const std::string& file = cables[cable].capture;
      if (file.empty()) continue;
      CaptureWriter& writer = writers_.try_emplace(resolved_path(file), file, epoch).first->second;
      network.watch(cable, [&writer](Bytes frame, Time now) { writer.write(frame, now); });
    }
  }

  /// Throws std::runtime_error if anything could not be written.
  void flush() {
    for (auto& [file, writer] : writers_) writer.commit();
  }

 private:
  std::map<std::filesystem::path, CaptureWriter> writers_;
};

}  // namespace uroce::fabric

#pragma once

#include <map>

#include <uroce/fabric/network.hpp>
#include <uroce/inspect/capture_writer.hpp>

namespace uroce::fabric {

/// Writes the pcap files that a network's cables name. Cables that name the same file share it.
class Captures : Pinned {
 public:
  /// `epoch` is the Unix time of the network's time 0. Throws std::invalid_argument if a file cannot be made.
  explicit Captures(Network& network, Duration epoch = {}) {
    const std::vector<Cable>& cables = network.topology().cables;
    for (std::size_t cable = 0; cable < cables.size(); ++cable) {
      const std::string& file = cables[cable].capture;
      if (file.empty()) continue;
      CaptureWriter& writer = writers_.try_emplace(file, file, epoch).first->second;
      network.watch(cable, [&writer](Bytes frame, Time now) { writer.write(frame, now); });
    }
  }

  /// Throws std::runtime_error if anything could not be written.
  void flush() {
    for (auto& [file, writer] : writers_) writer.flush();
  }

 private:
  std::map<std::string, CaptureWriter> writers_;
};

}  // namespace uroce::fabric

#pragma once

#include <map>
#include <string>
#include <vector>

#include <uroce/inspect/captured_frame.hpp>

namespace uroce::inspect {

/// Recognises RoCE on other UDP ports than 4791: on the one that the user names, and on any from its first right ICRC.
class PortFinder {
 public:
  explicit PortFinder(std::uint16_t named_port) : named_port_(named_port) {}

  /// Sets `frame.udp_port`.
  void look_at(CapturedFrame& frame);
  /// The ports that were found, and those that only look like RoCE's.
  std::vector<std::string> notes() const;
  bool has_left_out() const;

 private:
  struct Port {
    bool proven = false;
    /// Frames with a likely BTH that came before any proof.
    std::uint64_t left_out = 0;
  };

  std::uint16_t named_port_;
  std::map<std::uint16_t, Port> ports_;
};

}  // namespace uroce::inspect

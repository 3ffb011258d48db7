#pragma once

#include <uroce/broker/program.hpp>

namespace uroce::broker {

/// Checks programs' connection manager requests, passes them to the control plane, and passes its notices back. When a
/// program ends, it closes that program's listeners and connections.
class CmProxy : Pinned {
 public:
  static constexpr std::size_t max_handles = 1 << 15;
  static constexpr std::size_t max_backlog = 4096;

  CmProxy(const control::Interface& port, control::Channel& channel, const ProgramsByBlock& programs)
      : port_(port), channel_(channel), programs_(programs) {}

  /// False for a request that breaks the protocol.
  bool on_request(Program& program, const control::Request& asked);
  void on_notice(control::Notice notice);
  void on_gone(Program& program);

 private:
  bool open(Program& program, control::Request& request, Program::Use use);
  bool is_on_this_host(const IpAddress& address) const;
  void resolve_locally(Program& program, const control::Request& request) const;
  bool take_path(const Program& program, const Path& asked, Path& path) const;

  const control::Interface& port_;
  control::Channel& channel_;
  const ProgramsByBlock& programs_;
  /// Those that have used the control plane, by their serial.
  std::map<std::uint16_t, Program*> users_;
  std::map<control::Handle, Program*> incoming_;
};

}  // namespace uroce::broker

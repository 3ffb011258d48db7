#pragma once

#include <uroce/broker/program.hpp>
#include <uroce/udp/port.hpp>
#include <uroce/udp/socket_group.hpp>

namespace uroce::broker {

/// Gives each shard of a program a socket on the daemon's UDP port. See `attach::SocketOffer`. A program that has one
/// could take the others' frames too, so this is only for a daemon that serves one user.
class ProgramSockets : Pinned {
 public:
  ProgramSockets(std::shared_ptr<const FileDescriptor> daemons, const udp::Settings& settings);

  /// It may offer none, and the shard's frames then pass through the daemon.
  void offer(Program& program, attach::ShardIndex shard);
  void on_taken(const Program& program, attach::ShardIndex shard);
  void on_gone(const Program& program);

 private:
  struct Given {
    std::size_t socket = 0;
    bool is_taken = false;
  };

  void steer();

  udp::SocketGroup group_;
  attach::SocketOffer offer_;
  std::map<std::pair<attach::Block, attach::ShardIndex>, Given, std::greater<>> given_;
};

}  // namespace uroce::broker

#include "program_sockets.hpp"

#include <fcntl.h>

#include <uroce/base/text.hpp>

namespace uroce::broker {

ProgramSockets::ProgramSockets(std::shared_ptr<const FileDescriptor> daemons, const udp::Settings& settings)
    : group_(std::move(daemons), settings.interface) {
  settings.interface.copy(offer_.interface.data(), offer_.interface.size());
  offer_.allowed_count = check_range("the number of allowed subnets", settings.allow.size(), 0, offer_.allow.size());
  std::ranges::copy(settings.allow, offer_.allow.begin());
}

void ProgramSockets::offer(Program& program, attach::ShardIndex shard) {
  const std::optional<std::size_t> socket = group_.take();
  if (!socket) return;
  given_[{program.block, shard}] = {*socket};
  offer_.shard = shard;
  attach::send(program.socket, offer_, {}, FileDescriptor(fcntl(group_.socket(*socket).get(), F_DUPFD_CLOEXEC, 0)));
}

void ProgramSockets::on_taken(const Program& program, attach::ShardIndex shard) {
  const auto found = given_.find({program.block, shard});
  if (found != given_.end() && !std::exchange(found->second.is_taken, true)) steer();
}

void ProgramSockets::on_gone(const Program& program) {
  const std::size_t removed = std::erase_if(given_, [&](const auto& entry) {
    if (entry.first.first == program.block) group_.give_back(entry.second.socket);
    return entry.first.first == program.block;
  });
  if (removed != 0) steer();
}

/// A program's first shard comes last, and takes what is left of its block, as its rings do.
void ProgramSockets::steer() {
  std::vector<udp::SocketGroup::Range> ranges;
  for (const auto& [owner, given] : given_) {
    const auto [block, shard] = owner;
    const std::uint32_t first = attach::first_qp_of(block);
    const std::uint32_t end = attach::shard_start(shard == 0 ? attach::shard_count : shard + 1);
    if (given.is_taken) ranges.push_back({first + attach::shard_start(shard), first + end, given.socket});
  }
  // The daemon can pass every frame on, which is only slower.
  if (!group_.steer(ranges)) group_.steer({});
}

}  // namespace uroce::broker

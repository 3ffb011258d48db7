// Which shard a QP goes to. QPs that have a CQ or an SRQ in common share a lock, and others do not while there are
// shards enough.
#include <unistd.h>

#include <cmath>

#include <uroce/control/connection_manager.hpp>

#include "session.hpp"

namespace uroce::verbs {
namespace {

/// Two for each CPU, because a thread's QPs may be connected to others of this process. Two programs may need two
/// descriptors for each pair of their shards, which must stay a small part of the limit.
ShardIndex shards_to_use() {
  static const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const auto by_descriptors = static_cast<long>(std::sqrt(static_cast<double>(sysconf(_SC_OPEN_MAX)) / 16));
  return std::min({2 * cpus, by_descriptors, long{attach::shard_count}});
}

ShardIndex least_used_shard(Attachment& attachment) {
  const auto qps_of = [&](ShardIndex shard) {
    return (attachment.shards() >> shard & 1) != 0 ? attachment.shard(shard).device().qp_count() : 0;
  };
  ShardIndex best = 0;
  for (ShardIndex shard = 1, end = shards_to_use(); shard < end; ++shard)
    if (qps_of(shard) < qps_of(best)) best = shard;
  return best;
}

std::optional<std::uint32_t> number_near(Attachment& attachment, ShardIndex wanted,
                                         const std::function<bool(std::uint32_t)>& is_unwanted) {
  for (ShardIndex step = 0; step <= attach::shard_count; ++step) {
    try {
      if (const auto number = attachment.free_qp_number(step == 0 ? wanted : step - 1, is_unwanted)) return number;
    } catch (const std::system_error&) {
      continue;  // There is no descriptor for a new shard's rings, but one that exists may have room.
    }
  }
  return std::nullopt;
}

/// A connection manager refuses a number that is still in time-wait, so one that was freed lately is the last resort.
std::uint32_t choose_number(Session& session, ShardIndex wanted) {
  const Time long_ago = Attachment::clock() - 2 * control::ConnectionManager::time_wait;
  const auto is_recent = [&](std::uint32_t number) {
    const auto found = session.objects().qps_freed_at.find(number);
    return found != session.objects().qps_freed_at.end() && found->second > long_ago;
  };
  std::optional<std::uint32_t> number = number_near(session.attachment(), wanted, is_recent);
  if (!number) number = number_near(session.attachment(), wanted, {});
  if (!number) refuse(ENOMEM, "there is no room for another QP; destroy some, or raise `ulimit -n`");
  return *number;
}

/// The first shard that a queue is used with becomes its own, and later ones share its lock.
template <typename Queue>
void bring_to(Session& session, Queue& queue, ShardIndex shard) {
  if (!std::exchange(queue.placement.is_decided, true)) {
    if constexpr (std::is_same_v<Queue, Cq>) {
      if (queue.is_awaited) {
        session.progress().end_wait(queue.placement.shard);
        session.progress().begin_wait(shard);
      }
    }
    queue.placement.shard = shard;
    queue.queue.move_to(session.attachment().shard(shard).device());
  }
  session.join(queue.placement.shard, shard);
}

}  // namespace

std::uint32_t place_xrc_target(Session& session) {
  const std::uint32_t number = choose_number(session, 0);
  session.join(0, attach::shard_of(number));
  return number;
}

void place_xrc_srq(Session& session, Srq& srq, Cq& cq) {
  bring_to(session, srq, 0);
  bring_to(session, cq, 0);
}

std::uint32_t place_qp(Session& session, Cq& send_cq, Cq& receive_cq, Srq* srq) {
  Attachment& attachment = session.attachment();
  const auto for_each_queue = [&](auto&& visit) {
    if (srq != nullptr) visit(*srq);
    visit(receive_cq);
    visit(send_cq);
  };
  ShardIndex wanted = least_used_shard(attachment);
  for_each_queue([&](const auto& queue) {
    if (queue.placement.is_decided) wanted = queue.placement.shard;
  });

  const std::uint32_t number = choose_number(session, wanted);
  const ShardIndex shard = attach::shard_of(number);
  for_each_queue([&](auto& queue) { bring_to(session, queue, shard); });
  return number;
}

}  // namespace uroce::verbs

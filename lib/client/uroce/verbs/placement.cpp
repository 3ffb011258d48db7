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

}  // namespace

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
  for (Cq* cq : {&send_cq, &receive_cq})
    if (!cq->placement.is_decided && cq->is_awaited) {
      session.progress().end_wait(cq->placement.shard);
      session.progress().begin_wait(shard);
      cq->placement.shard = shard;
    }
  for_each_queue([&](auto& queue) {
    if (!std::exchange(queue.placement.is_decided, true)) {
      queue.placement.shard = shard;
      queue.queue.move_to(attachment.shard(shard).device());
    }
    session.join(queue.placement.shard, shard);
  });
  return number;
}

}  // namespace uroce::verbs

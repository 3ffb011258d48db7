#pragma once

#include <infiniband/verbs.h>
#include <sys/types.h>

#include <mutex>
#include <set>
#include <unordered_map>

#include <uroce/api/uroce.hpp>

#include "completion_delay.hpp"
#include "device_lock.hpp"
#include "event_queue.hpp"
#include "limits.hpp"
#include "pool.hpp"
#include "registered_pages.hpp"
#include "reply_wait.hpp"
#include "send_batch.hpp"

// Each object begins with the struct that the program sees.
namespace uroce::verbs {

class DeviceSet;
class Session;
class StrictMode;

/// An object that others depend on has one of these, and they hold copies.
class Users {
 public:
  using Hold = std::shared_ptr<void>;

  Hold hold() const { return token_; }
  void require_none(const char* cause) const { require(token_.use_count() == 1, cause, EBUSY); }

 private:
  Hold token_ = std::make_shared<char>();
};

/// An object is destroyed only once the program has acknowledged each event that names it.
struct EventCounts {
  void on_read() {
    ++unacknowledged;
    --queued;
  }
  void on_acknowledged(std::size_t count) {
    for (std::size_t owed = unacknowledged; !unacknowledged.compare_exchange_weak(owed, owed - std::min(owed, count));)
      continue;
  }

  std::atomic<std::size_t> queued = 0;
  std::atomic<std::size_t> unacknowledged = 0;
};

/// Which shard's lock guards a CQ or an SRQ. Its first QP decides.
struct Placement {
  std::atomic<ShardIndex> shard = 0;
  bool is_decided = false;
};

/// The places in a work queue. As on a NIC, a request keeps its place until its completion, or a later one of that
/// queue, has been polled.
struct Slots {
  std::uint32_t depth = 0;
  std::uint32_t used = 0;

  std::uint32_t room() const { return depth - used; }
  /// Takes a place if there is one, and `post()` succeeds.
  PostResult take_for(auto&& post) {
    if (used == depth) return PostResult::queue_full;
    const PostResult result = post();
    used += result == PostResult::ok ? 1 : 0;
    return result;
  }
};

struct Context : verbs_context {
  explicit Context(Session& of);

  /// From now on, the calls that verbs.h makes through it fail.
  void close();

  Session& session;
  EventQueue<ibv_async_event> events;
  FileDescriptor command_file;
  bool is_closed = false;
};

struct Pd : ibv_pd {
  bool is_parent() const { return !holds.empty(); }

  ProtectionDomain domain;
  Users users{};
  /// A parent domain's, on its protection domain and thread domain.
  std::vector<Users::Hold> holds{};
};

struct Td : ibv_td {
  std::uint32_t handle;
  Users users{};
};

struct Dm : ibv_dm {
  std::vector<std::uint8_t> bytes;
  Users users{};
};

struct Mr : ibv_mr {
  MemoryRegion region;
  unsigned access;
  Users::Hold pd_hold;
  /// Null for device memory and for a dma-buf.
  RegisteredPages::Hold pages;
  Users::Hold dm_hold{};
  bool is_dma_buf = false;
};

/// Memory that is about to be registered.
struct RegionMemory {
  MutableBytes bytes{};
  RegisteredPages::Hold pages{};
  /// Set if the bytes are part of a dma-buf.
  std::shared_ptr<DeviceMemory> dma_buf{};
};

struct Mw : ibv_mw {
  MemoryWindow window;
  Users::Hold pd_hold;
};

struct Ah : ibv_ah {
  AddressHandle address;
  Users::Hold pd_hold;
};

/// What all openings of one file's XRC domain share.
struct SharedXrcDomain {
  XrcDomain domain;
  std::optional<std::pair<dev_t, ino_t>> inode{};
  /// Keeps the inode's number from going to another file.
  FileDescriptor file{};
};

struct Xrcd : ibv_xrcd {
  std::uint32_t handle;
  std::shared_ptr<SharedXrcDomain> shared;
  Users users{};
};

struct Cq;
struct Qp;

struct CompletionChannel : ibv_comp_channel {
  DeviceSet& devices;
  /// Null for an rsocket's, until its CQ decides the device.
  Session* session = nullptr;
  EventQueue<Cq*> events{};
};

struct Cq : ibv_cq_ex {
  Cq(Device& device, std::uint32_t depth) : ibv_cq_ex{}, queue(device, depth) {}

  ibv_cq* plain() { return ibv_cq_ex_to_cq(this); }

  CompletionQueue queue;
  Placement placement;
  ReplyWait reply_wait;
  /// Under `--strict`, or with timestamps.
  bool has_extras = false;
  bool has_timestamps = false;
  CompletionDelay delay;
  Users::Hold parent_hold;
  Users users;
  EventCounts async_events;
  EventCounts channel_events;
  /// It is armed, and has a channel.
  bool is_awaited = false;
  /// Of the last completion polled, which saves looking it up for the next.
  Qp* last_qp = nullptr;
  /// Held from `ibv_start_poll` to `ibv_end_poll`.
  std::mutex reading;
  ibv_wc current{};
  Time current_timestamp{};
};

struct Srq : ibv_srq {
  bool is_xrc() const { return !xrc_holds.empty(); }

  SharedReceiveQueue queue;
  std::uint32_t max_sges;
  Users::Hold pd_hold;
  Slots slots{.depth = queue.depth()};
  Placement placement{};
  Users users{};
  EventCounts async_events{};
  /// On its XRC domain and its CQ.
  std::vector<Users::Hold> xrc_holds{};
};

/// What a program has of an XRC_RECV QP: one from making it, and one more from each `ibv_open_qp`.
struct XrcTarget : ibv_qp {
  Qp& qp;
  Users::Hold xrcd_hold;
  EventCounts async_events{};
};

struct Qp : ibv_qp_ex {
  explicit Qp(QueuePair made) : ibv_qp_ex{}, pair(std::move(made)), shard(attach::shard_of(pair.number())) {}

  QueuePair pair;
  const std::atomic<ShardIndex> shard;
  /// Only under `--strict`.
  StrictMode* strict = nullptr;
  Slots send_slots;
  /// Unused with an SRQ.
  Slots receive_slots;
  /// As the program set them, which is not always what is in force.
  ibv_qp_attr shown{};
  bool signals_all = false;
  std::vector<Users::Hold> holds;
  std::set<IpAddress> groups;
  EventCounts async_events;
  /// Only for a QP that was made for `ibv_wr_*`.
  std::unique_ptr<SendBatch> batch;
  // Only for XRC_RECV.
  std::shared_ptr<SharedXrcDomain> xrc_domain;
  std::vector<XrcTarget*> handles;
};

inline Context& own(ibv_context* context) { return *static_cast<Context*>(verbs_get_ctx(context)); }
inline Pd& own(ibv_pd* pd) { return *static_cast<Pd*>(pd); }
inline Mr& own(ibv_mr* mr) { return *static_cast<Mr*>(mr); }
inline Mw& own(ibv_mw* mw) { return *static_cast<Mw*>(mw); }
inline Ah& own(ibv_ah* ah) { return *static_cast<Ah*>(ah); }
inline CompletionChannel& own(ibv_comp_channel* channel) { return *static_cast<CompletionChannel*>(channel); }
inline Cq& own(ibv_cq_ex* cq) { return *static_cast<Cq*>(cq); }
inline Cq& own(ibv_cq* cq) { return own(reinterpret_cast<ibv_cq_ex*>(cq)); }
inline Srq& own(ibv_srq* srq) { return *static_cast<Srq*>(srq); }
inline Qp& own(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp); }
inline Qp& own(ibv_qp* qp) { return own(reinterpret_cast<ibv_qp_ex*>(qp)); }

inline Session& session_of(ibv_context* context) { return own(context).session; }

struct Objects {
  explicit Objects(Session& session) : closed(session) { closed.close(); }

  /// Destroyed objects point to it.
  Context closed;
  std::vector<std::unique_ptr<Context>> contexts;
  /// The last few, so that a call on one fails and does not crash.
  std::deque<std::unique_ptr<Context>> closed_contexts;
  Pool<Pd, ibv_pd> pds{closed.context};
  Pool<Td, ibv_td> tds{closed.context};
  Pool<Dm, ibv_dm> dms{closed.context};
  Pool<Mr, ibv_mr> mrs{closed.context};
  Pool<Mw, ibv_mw> mws{closed.context};
  Pool<Ah, ibv_ah> ahs{closed.context};
  Pool<Cq, ibv_cq_ex> cqs{closed.context};
  Pool<Srq, ibv_srq> srqs{closed.context};
  Pool<Qp, ibv_qp_ex> qps{closed.context};
  Pool<Xrcd, ibv_xrcd> xrcds{closed.context};
  Pool<XrcTarget, ibv_qp> xrc_targets{closed.context};
  /// By their numbers.
  std::unordered_map<std::uint32_t, Srq*> xrc_srqs;
  std::uint32_t xrc_srq_serial = 0;
  /// When each QP number was last given up.
  std::unordered_map<std::uint32_t, Time> qps_freed_at;
  std::size_t memberships = 0;
};

// These need the session's lock.
ibv_context* open_context(Session& session);
ibv_comp_channel* new_completion_channel(DeviceSet& devices);
ibv_pd* new_domain(ibv_context* context);
/// Its `addr` and `length` are left for the caller.
Mr& add_region(Session& session, ibv_pd* pd, RegionMemory memory, std::uint64_t iova, unsigned access);
/// Chooses the number, and so the shard, of a QP that is about to be made, and brings its queues there.
std::uint32_t place_qp(Session& session, Cq& send_cq, Cq& receive_cq, Srq* srq);
std::uint32_t place_xrc_target(Session& session);
void place_xrc_srq(Session& session, Srq& srq, Cq& cq);
void leave_channel(Cq& cq);
/// For a QP that is reset or destroyed: removes its completions, and frees the slots of its requests.
void discard_work(Qp& qp, bool held_receive);

// The calls that verbs.h makes through a context's or a QP's pointers.
void add_domain_calls(Context& context);
void add_memory_calls(Context& context);
void add_device_memory_calls(Context& context);
void add_cq_calls(Context& context);
void add_qp_calls(Context& context);
void add_qp_state_calls(Context& context);
void add_srq_calls(Context& context);
void add_xrc_calls(Context& context);
void add_post_calls(Context& context);
void add_batch_calls(Qp& qp);

}  // namespace uroce::verbs

#include "xrc.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "call.hpp"

namespace uroce::verbs {
namespace {

std::shared_ptr<SharedXrcDomain> domain_of_file(Session& session, int file, int flags) {
  struct stat status{};
  require(fstat(file, &status) == 0, "fd is neither -1 nor an open file", EBADF);
  const std::pair inode(status.st_dev, status.st_ino);
  const Xrcd* open_already =
      session.objects().xrcds.find_if([&](const Xrcd& other) { return other.shared->inode == inode; });
  if (open_already != nullptr) {
    require((flags & O_EXCL) == 0, "the file has a domain already");
    return open_already->shared;
  }
  require((flags & O_CREAT) != 0, "the file has no domain in this process, and domains do not span processes", EAGAIN);
  FileDescriptor pin(open(fmt::format("/proc/self/fd/{}", file).c_str(), O_PATH | O_CLOEXEC));
  return std::make_shared<SharedXrcDomain>(SharedXrcDomain{XrcDomain(session.device()), inode, std::move(pin)});
}

ibv_xrcd* open_xrcd(ibv_context* context, ibv_xrcd_init_attr* asked) {
  return create_on(context, [&](Session& session) -> ibv_xrcd* {
    require(asked->comp_mask < IBV_XRCD_INIT_ATTR_RESERVED, "a bit of comp_mask is unknown", EOPNOTSUPP);
    require(asked->comp_mask == (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS), "fd and oflags must be given");
    auto& pool = session.objects().xrcds;
    pool.require_room(max_objects);
    auto shared = asked->fd != -1 ? domain_of_file(session, asked->fd, asked->oflags)
                                  : std::make_shared<SharedXrcDomain>(SharedXrcDomain{XrcDomain(session.device())});
    const std::uint32_t handle = pool.fresh_handle();
    return &pool.add(handle, std::make_unique<Xrcd>(ibv_xrcd{context}, handle, std::move(shared)));
  });
}

int close_xrcd(ibv_xrcd* xrcd) {
  return locked(session_of(xrcd->context), [&](Session& session) {
    const Xrcd& ending = session.objects().xrcds.to_destroy(xrcd);
    ending.users.require_none("the XRC domain still has SRQs or QPs");
    session.objects().xrcds.remove(ending.handle);
  });
}

ibv_qp* add_handle(Session& session, const Xrcd& xrcd, Qp& target, void* qp_context) {
  auto& pool = session.objects().xrc_targets;
  ibv_qp shown = target.qp_base;
  shown.context = xrcd.context;
  shown.qp_context = qp_context;
  shown.handle = pool.fresh_handle();
  shown.state = static_cast<ibv_qp_state>(target.pair.state());
  XrcTarget& handle = pool.add(shown.handle, std::make_unique<XrcTarget>(shown, target, xrcd.users.hold()));
  target.handles.push_back(&handle);
  return &handle;
}

ibv_qp* open_qp(ibv_context* context, ibv_qp_open_attr* asked) {
  return create_on(context, [&](Session& session) {
    constexpr std::uint32_t needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
    require(asked->comp_mask < IBV_QP_OPEN_ATTR_RESERVED, "a bit of comp_mask is unknown", EOPNOTSUPP);
    require((asked->comp_mask & needed) == needed && asked->qp_type == IBV_QPT_XRC_RECV,
            "it needs the number and the domain of an XRC_RECV QP");
    const Xrcd& xrcd = session.objects().xrcds.live(asked->xrcd);
    Qp* target = session.objects().qps.find(asked->qp_num);
    require(xrcd.context == context && target != nullptr && target->xrc_domain == xrcd.shared,
            "the domain has no such QP in this process, and domains do not span processes");
    session.objects().xrc_targets.require_room(max_objects);
    return add_handle(session, xrcd, *target,
                      (asked->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0 ? asked->qp_context : nullptr);
  });
}

int get_srq_num(ibv_srq* srq, std::uint32_t* number) {
  return locked(session_of(srq->context), [&](Session& session) {
    const Srq& shared = session.objects().srqs.live(srq);
    require(shared.is_xrc(), "only an XRC SRQ has a number", EOPNOTSUPP);
    *number = shared.queue.number();
  });
}

}  // namespace

ibv_qp* create_xrc_target(Session& session, ibv_context* context, const ibv_qp_init_attr_ex& asked) {
  require((asked.comp_mask & IBV_QP_INIT_ATTR_XRCD) != 0, "an XRC_RECV QP needs an XRC domain");
  const Xrcd& xrcd = session.objects().xrcds.live(asked.xrcd);
  require(xrcd.context == context, "the XRC domain is of another context");
  const std::uint32_t number = place_xrc_target(session);
  Device& device = session.attachment().shard(attach::shard_of(number)).device();
  auto target = std::make_unique<Qp>(QueuePair(xrcd.shared->domain.on(device), {.number = number}));
  target->pair.modify({.state = QpState::reset});
  target->xrc_domain = xrcd.shared;
  // The program sees only handles, which may be of several contexts.
  target->qp_base.context = &session.objects().closed.context;
  target->qp_base.handle = target->qp_base.qp_num = number;
  target->qp_base.qp_type = IBV_QPT_XRC_RECV;
  return add_handle(session, xrcd, session.objects().qps.add(number, std::move(target)), asked.qp_context);
}

void give_up_receive(Qp& target) {
  if (target.pair.holds_receive()) target.pair.modify({.state = QpState::error});
}

void close_xrc_target(Session& session, XrcTarget& handle) {
  Qp& target = handle.qp;
  std::erase(target.handles, &handle);
  session.objects().xrc_targets.remove(handle.handle);
  if (!target.handles.empty()) return;
  give_up_receive(target);
  session.objects().qps_freed_at[target.qp_base.qp_num] = Attachment::clock();
  session.objects().qps.remove(target.qp_base.handle);
}

std::uint32_t free_srq_number(Session& session) {
  Objects& objects = session.objects();
  require(objects.xrc_srqs.size() < attach::block_qps, "there is no number left for an XRC SRQ; destroy some", ENOMEM);
  for (;;) {
    const std::uint32_t number =
        attach::first_qp_of(session.port().block) + objects.xrc_srq_serial++ % attach::block_qps;
    if (!objects.xrc_srqs.contains(number)) return number;
  }
}

Qp& live_qp(Session& session, const ibv_qp* qp) {
  return qp->qp_type == IBV_QPT_XRC_RECV ? session.objects().xrc_targets.live(qp).qp : session.objects().qps.live(qp);
}

void add_xrc_calls(Context& context) {
  context.open_xrcd = open_xrcd;
  context.close_xrcd = close_xrcd;
  context.open_qp = open_qp;
  context.get_srq_num = get_srq_num;
}

}  // namespace uroce::verbs

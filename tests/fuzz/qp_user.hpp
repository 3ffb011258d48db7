#pragma once

#include "choices.hpp"
#include "fuzzer.hpp"
#include "support/node.hpp"
#include "support/scripted_link.hpp"

namespace uroce::fuzz {

/// An engine with one QP, and an application that uses it in any way at all and checks what must hold regardless.
/// Both ends have the same QP number, addresses and region keys.
class QpUser {
 public:
  static constexpr std::uint32_t qp_number = 0x11;
  static constexpr std::uint64_t base_address = 0x10000;
  static constexpr std::uint32_t region_bytes = 8192;
  static constexpr std::uint32_t open_key = 0x100;
  static constexpr std::uint32_t read_only_key = 0x200;
  /// Of a region in another protection domain.
  static constexpr std::uint32_t foreign_key = 0x300;
  static constexpr std::uint8_t secret = 0x5E;

  QpUser(test::ScriptedLink& link, QpType type, const QpAttributes& wanted, const EngineSettings& settings, Choices& in)
      : attributes(wanted), node(link, wanted.path, settings) {
    std::ranges::fill(foreign_.bytes(), secret);
    node.cq->resize(in.pick({256, 256, 256, 2}));
    if (in.flag() || is_xrc(type)) srq_ = new_srq(node.domain);
    qp_ = &node.create_qp(qp_number, type, {8, 8, 3, 3, 300}, is_xrc(type) ? nullptr : srq_);
    if (is_xrc(type)) {
      xrc_srqs_[0] = std::make_unique<transport::XrcSrq>(node.xrc_domain, 1, srq_, node.cq);
      xrc_srqs_[1] =
          std::make_unique<transport::XrcSrq>(node.xrc_domain, 2, new_srq(node.keys().new_domain()), node.cq);
      xrc_srqs_[2] = std::make_unique<transport::XrcSrq>(std::make_shared<transport::XrcDomain>(), 3,
                                                         new_srq(foreign_.grant().domain), node.cq);
    }
    node.bring_up(*qp_, attributes);
    if (type == QpType::ud) node.engine.attach(*qp_, group());
  }

  std::uint32_t any_key(Choices& in) const {
    return in.pick({open_key, open_key, open_key, windows_[0]->key, windows_[1]->key, read_only_key, foreign_key, 0U});
  }

  /// XRC: 1 is the usual one, 2 has no memory, 3 has the foreign region and is in another XRC domain, and 0 is none.
  static std::uint32_t any_srq(Choices& in) { return in.pick({1, 1, 1, 1, 1, 2, 3, 0}); }

  void post_send(Choices& in, const QpUser& peer) {
    SendRequest request{.id = ++last_id_, .opcode = static_cast<Opcode>(in.below(13))};
    const std::uint8_t flags = in.byte();
    request.signaled = (flags & 1) == 0;
    request.fenced = (flags & 2) != 0;
    request.solicited = (flags & 4) != 0;
    request.flush = {8, (flags & 8) != 0, (flags & 16) != 0};
    request.operand = flags;
    request.remote = {any_address(in), peer.any_key(in)};

    if (is_xrc(qp_->type())) request.remote_srq = any_srq(in);

    std::vector<Sge> sges;
    if (flags >> 5 == 7)
      request.inline_data = read_only_.bytes().first(2 * in.byte());
    else
      sges = any_sges(in);
    request.local = std::span<const Sge>(sges);

    if (request.opcode == Opcode::send_with_invalidate) request.invalidate = request.remote.rkey;
    if (request.opcode == Opcode::local_invalidate) request.invalidate = any_key(in);
    const WindowBinding binding = request.opcode == Opcode::bind_window ? any_binding(in) : WindowBinding{};
    request.binding = &binding;

    Path path = attributes.path;
    const bool to_group = qp_->type() == QpType::ud && in.flag();
    if (to_group) path.destination = group();
    const AddressHandle handle(path);
    request.target = {&handle, to_group ? wire::multicast_qp : qp_number, test::usual_qkey};
    if (node.engine.post(*qp_, request) == PostResult::ok) sends_.push_back({request.id, request.signaled});
  }

  void post_receive(Choices& in) {
    const std::vector<Sge> sges = in.flag() ? any_sges(in) : std::vector{open_.sge(0, region_bytes)};
    const ReceiveRequest request{++last_id_, std::span<const Sge>(sges)};
    if ((srq_ ? srq_->post(request) : qp_->post(request)) == PostResult::ok) receives_.push_back({request.id, true});
  }

  /// The calls that are not on the data path. Many are refused.
  void administer(Choices& in) try {
    switch (in.below(10)) {
      case 0:
        move_to(static_cast<QpState>(in.below(7)));
        break;
      case 1:
        move_to(QpState::reset);
        node.bring_up(*qp_, attributes);
        break;
      case 2:
        node.engine.modify_qp(*qp_, {.rate_limit = in.pick({0.0, 1e3, 1e9})});
        break;
      case 3:
        node.engine.modify_qp(*qp_, {.access = static_cast<Access>(in.byte())});
        break;
      case 4:
        node.engine.modify_qp(*qp_, {.path = attributes.path, .timeout = in.below(8), .retry_count = 1});
        break;
      case 5:
        reregister(in);
        break;
      case 6:
        node.cq->arm(in.flag());
        node.cq->record_timestamps();
        node.cq->resize(in.byte());
        break;
      case 7:
        if (xrc_srqs_[0] && in.flag()) replace_xrc_srq();
        if (srq_) in.flag() ? srq_->resize(in.below(16)) : srq_->set_limit(in.below(16));
        break;
      default:
        const bool durable = !in.rarely();
        if (!tickets_.empty()) node.engine.finish_flush(tickets_[in.below(tickets_.size())], durable);
    }
  } catch (const std::invalid_argument& refusal) {
    require(*refusal.what() != '\0', "a refusal has a reason");
  }

  void take_completions() {
    for (const Event& event : std::exchange(node.environment().events, {}))
      overrun_ |= event.kind == EventKind::cq_error;
    for (const Completion& completion : node.completions()) {
      std::deque<Posted>& posted = completion.opcode >= Opcode::receive ? receives_ : sends_;
      while (!posted.empty() && posted.front().id != completion.id && !posted.front().must_complete) posted.pop_front();
      require(!posted.empty() && posted.front().id == completion.id, "requests complete once and in order");
      posted.pop_front();
    }
  }

  void close() {
    if (qp_->state() != QpState::reset) move_to(QpState::error);
    take_completions();
    require(overrun_ || std::ranges::none_of(sends_, &Posted::must_complete), "every signaled send completes");
    require(overrun_ || srq_ || receives_.empty(), "every receive completes");
    require(open_.guards_intact() && read_only_.untouched(), "only writable memory is written");
    require(foreign_.guards_intact() && std::ranges::count(foreign_.bytes(), secret) == foreign_bytes,
            "another domain's memory is not written");
    node.engine.destroy_qp(*qp_);
  }

  QpAttributes attributes;
  test::Node node;

 private:
  static constexpr std::uint32_t foreign_bytes = 512;

  struct Posted {
    std::uint64_t id;
    bool must_complete;
  };

  IpAddress group() const { return IpAddress::parse(attributes.path.source.is_v4() ? "239.0.0.1" : "ff02::99"); }

  static std::uint64_t any_address(Choices& in) { return in.rarely() ? in.near(base_address) : base_address; }

  std::vector<Sge> any_sges(Choices& in) const {
    std::vector<Sge> sges(in.pick({1, 1, 1, 2, 3, 0, 4}));
    for (Sge& sge : sges) {
      sge = open_.sge(0, in.pick({8U, 8U, 0U, 1U, 256U, 257U, 1000U, 2048U, 5000U, region_bytes}));
      if (in.rarely()) sge = {any_address(in), static_cast<std::uint32_t>(in.near(sge.length)), any_key(in)};
    }
    return sges;
  }

  /// The window is of type 1 or 2, and its key's low byte changes.
  WindowBinding any_binding(Choices& in) const {
    const std::uint32_t key = windows_[in.below(2)]->key;
    return {key,
            key ^ 1,
            any_key(in),
            in.pick({every_remote_access, Access::remote_read, every_remote_access | Access::zero_based}),
            any_address(in),
            in.near(4096)};
  }

  RegionOptions open_options() {
    return {base_address, open_key, [this](MutableBytes /*range*/, FlushTicket ticket) { tickets_.push_back(ticket); }};
  }

  std::shared_ptr<transport::ReceiveQueue> new_srq(memory::DomainId domain) {
    return std::make_shared<transport::ReceiveQueue>(node.environment(), domain, 8, 3, ++last_id_);
  }

  /// Under the same number. None of the old one's receives may complete afterwards.
  void replace_xrc_srq() {
    take_completions();
    receives_.clear();
    xrc_srqs_[0].reset();
    srq_ = new_srq(node.domain);
    xrc_srqs_[0] = std::make_unique<transport::XrcSrq>(node.xrc_domain, 1, srq_, node.cq);
  }

  void reregister(Choices& in) {
    const Access access = in.pick({test::Region::every_access, Access::none});
    node.keys().change_region(open_.grant(), node.domain, open_.bytes().subspan(in.byte()), access, open_options());
  }

  void move_to(QpState state) {
    const bool upwards = state == static_cast<QpState>(static_cast<int>(qp_->state()) + 1);
    node.engine.modify_qp(*qp_, upwards ? test::step_to(state, qp_->type(), attributes) : QpChange{.state = state});
    if (state != QpState::reset) return;
    take_completions();
    sends_.clear();
    if (!srq_) receives_.clear();
    // The QP may have taken a shared receive for a message that had begun.
    if (srq_ && receives_.size() == srq_->size() + 1 && !overrun_) receives_.pop_front();
  }

  std::vector<FlushTicket> tickets_;
  test::Region open_{node.keys(), node.domain, region_bytes, test::Region::every_access, open_options()};
  test::Region read_only_{
      node.keys(), node.domain, 512, Access::remote_read | Access::window_bind, {base_address, read_only_key}};
  test::Region foreign_{
      node.keys(), node.keys().new_domain(), foreign_bytes, test::Region::every_access, {base_address, foreign_key}};
  std::array<const memory::KeyEntry*, 2> windows_{&node.keys().add_window(node.domain, WindowType::type1),
                                                  &node.keys().add_window(node.domain, WindowType::type2)};
  std::shared_ptr<transport::ReceiveQueue> srq_;
  std::array<std::unique_ptr<transport::XrcSrq>, 3> xrc_srqs_;
  test::Qp* qp_ = nullptr;
  std::deque<Posted> sends_;
  std::deque<Posted> receives_;
  std::uint64_t last_id_ = 0;
  bool overrun_ = false;
};

}  // namespace uroce::fuzz

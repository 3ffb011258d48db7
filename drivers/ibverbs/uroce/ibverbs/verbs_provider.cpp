#include "verbs_provider.hpp"

#include <fmt/format.h>

#include <deque>
#include <stdexcept>

#include "device_counters.hpp"
#include "verbs_endpoint.hpp"

namespace uroce::ibverbs {
namespace {

class VerbsAcceptor final : public provider::Acceptor, CmHandler {
 public:
  VerbsAcceptor(Shared& shared, std::uint16_t port) : adapter_(shared.adapter), id_(shared.channel.create_id(*this)) {
    set_option(*id_, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, 0);  // so that IPv6 peers reach it too
    sockaddr_storage any = socket_address(IpAddress::parse("0.0.0.0"), port);
    if (rdma_bind_addr(id_.get(), reinterpret_cast<sockaddr*>(&any)) != 0 || rdma_listen(id_.get(), backlog) != 0)
      throw_errno(fmt::format("cannot listen on RDMA-CM port {}; choose another", port));
  }

  std::uint16_t port() const override { return be16toh(rdma_get_src_port(id_.get())); }

  std::unique_ptr<provider::Incoming> poll() override {
    if (requests_.empty()) return nullptr;
    std::unique_ptr<provider::Incoming> request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

 private:
  static constexpr int backlog = 128;

  void on_event(const CmEvent& event) override {
    if (event.kind != RDMA_CM_EVENT_CONNECT_REQUEST) return;
    auto request = std::make_unique<VerbsIncoming>(event);
    if (adapter_.carries(*request->id) && requests_.size() < backlog) requests_.push_back(std::move(request));
  }

  const Adapter& adapter_;
  Owned<rdma_cm_id> id_;
  std::deque<std::unique_ptr<VerbsIncoming>> requests_;
};

ibv_qp_type verbs_type(QpType type) {
  if (is_xrc(type) || type == QpType::mrc)
    throw std::runtime_error("--verbs has no " + std::string(name_of(type)) +
                             "; use a uroce port at both ends, or -c rc");
  if (type == QpType::rc) return IBV_QPT_RC;
  return type == QpType::uc ? IBV_QPT_UC : IBV_QPT_UD;
}

class VerbsDomain : public provider::Domain {
 public:
  VerbsDomain(Shared& shared, std::uint32_t cq_depth, std::uint32_t srq_depth)
      : shared_(shared), domain_(own(ibv_alloc_pd(shared.adapter.context()), "cannot create a protection domain")) {
    cq_ = own(ibv_create_cq(domain_->context, static_cast<int>(cq_depth), nullptr, nullptr, 0),
              "the device refuses so deep a CQ; lower -q or -t");
    ibv_srq_init_attr srq{.srq_context = nullptr, .attr = {.max_wr = srq_depth, .max_sge = 1, .srq_limit = 0}};
    if (srq_depth != 0) srq_ = own(ibv_create_srq(domain_.get(), &srq), "the device refuses the SRQ; lower -q or -t");
  }

  provider::Registration add_region(MutableBytes bytes, Access access) override {
    regions_.push_back(own(ibv_reg_mr(domain_.get(), bytes.data(), bytes.size(), bits_of(access)),
                           "cannot register memory; raise `ulimit -l`, or lower -s, -q or -t"));
    return {regions_.back()->lkey, regions_.back()->rkey};
  }

  std::unique_ptr<provider::Endpoint> add_endpoint(QpType type, const QpCapacity& capacity,
                                                   std::optional<std::uint32_t> /*number*/) override {
    ibv_qp_init_attr setup{.qp_context = nullptr,
                           .send_cq = cq_.get(),
                           .recv_cq = cq_.get(),
                           .srq = srq_.get(),
                           .cap = {.max_send_wr = capacity.send_depth,
                                   .max_recv_wr = srq_ ? 0 : capacity.receive_depth,
                                   .max_send_sge = 1,
                                   .max_recv_sge = srq_ ? 0U : 1U,
                                   .max_inline_data = capacity.inline_bytes},
                           .qp_type = verbs_type(type),
                           .sq_sig_all = 0};
    return std::make_unique<VerbsEndpoint>(
        shared_, own(ibv_create_qp(domain_.get(), &setup), "the device refuses the QP; lower -q or -t, or change -c"));
  }

  std::size_t poll(std::span<Completion> into) override {
    if (taken_.size() < into.size()) taken_.resize(into.size());
    const int count = ibv_poll_cq(cq_.get(), static_cast<int>(into.size()), taken_.data());
    if (count < 0) throw std::runtime_error("the device's CQ has failed; see the kernel's log");
    std::transform(taken_.begin(), taken_.begin() + count, into.begin(), completion_from);
    shared_.activity += count;
    return count;
  }

 private:
  Shared& shared_;
  Owned<ibv_pd> domain_;
  Owned<ibv_cq> cq_;
  Owned<ibv_srq> srq_;
  std::vector<Owned<ibv_mr>> regions_;
  std::vector<ibv_wc> taken_;
};

}  // namespace

VerbsProvider::VerbsProvider(const std::string& device) : shared_(std::make_unique<Shared>(Shared{Adapter(device)})) {}

VerbsProvider::~VerbsProvider() = default;

std::unique_ptr<provider::Domain> VerbsProvider::add_domain(std::uint32_t cq_depth, std::uint32_t srq_depth) {
  return std::make_unique<VerbsDomain>(*shared_, cq_depth, srq_depth);
}

std::unique_ptr<provider::Acceptor> VerbsProvider::listen(std::uint16_t port, QpType /*type*/) {
  return std::make_unique<VerbsAcceptor>(*shared_, port);
}

void VerbsProvider::poll_connections() { shared_->activity += shared_->channel.dispatch(); }

std::uint64_t VerbsProvider::activity() const { return shared_->activity; }

provider::Counts VerbsProvider::counts() const { return device_counters().read(); }

provider::Counts VerbsProvider::recent_counts() const { return device_counters().recent(); }

DeviceCounters& VerbsProvider::device_counters() const {
  if (!counters_) counters_ = std::make_unique<DeviceCounters>(shared_->adapter.context()->device->ibdev_path);
  return *counters_;
}

std::vector<IpAddress> VerbsProvider::addresses() const { return shared_->adapter.addresses(); }

}  // namespace uroce::ibverbs

#include "fixed_qps.hpp"

#include <fmt/format.h>

#include "log.hpp"

namespace uroce::daemon {
namespace {

/// Used receives are posted again after every burst.
constexpr std::uint32_t receive_count = 2 * Link::max_burst;
/// In one poll, a burst each way may fail as many QPs, and flush all their receives.
constexpr std::uint32_t fixed_cq_depth = 4 * Link::max_burst * receive_count;

/// From the IP header that a UD receive starts with.
IpAddress sender_of(const std::uint8_t* header) {
  return header[0] >> 4 == 6 ? IpAddress::load_v6(header + 8) : IpAddress::load_v4(header + 32);
}

}  // namespace

class FixedQps::Qp : Pinned {
 public:
  Qp(Context& context, const CompletionQueue& cq, const QpSettings& settings)
      : context_(context),
        settings_(settings),
        exports_(context),
        slot_bytes_(settings.receive_size + (is_datagram() ? datagram_header_bytes : 0)),
        // Ordinary pages, which cost nothing until a SEND comes.
        memory_(PageAllocator().allocate(std::size_t{receive_count} * slot_bytes_)),
        buffers_(exports_.domain(), memory_.bytes()),
        qp_(exports_.domain(), cq,
            {.type = settings.type,
             .capacity = {.send_depth = 1, .receive_depth = receive_count},
             .number = settings.number}) {
    qp_.copy_writes_to(context.write_copies);
    arm(settings.fixed().psn);
  }

  ~Qp() { report_traffic(); }

  void report_traffic() {
    if (!is_datagram()) context_.traffic.add(settings_.peer.address, only_region, traffic_.take(qp_));
  }

  /// Empty if it has several, because the QP does not count by key.
  std::string only_region;

  const QpSettings& settings() const { return settings_; }
  Exports& exports() { return exports_; }
  bool failed() const { return qp_.state() == QpState::error; }
  Psn expected_psn() const { return qp_.expected_psn(); }

  /// The peer may go on with the request that failed, or start again.
  void arm(Psn psn) {
    qp_.modify({.state = QpState::reset});
    if (is_datagram()) {
      qp_.modify({.state = QpState::init, .qkey = settings_.fixed().qkey});
      qp_.modify({.state = QpState::rtr});
    } else {
      qp_.modify({.state = QpState::init, .access = every_remote_access});
      qp_.modify(ready_to_receive(psn));
    }
    qp_.tolerate({.lenient_icrc = settings_.lenient_icrc,
                  .learns_mac = !settings_.fixed().mac,
                  .resync = settings_.resync,
                  .restart_psn = settings_.fixed().psn});
    for (std::uint32_t slot = 0; slot < receive_count; ++slot) post(slot);
  }

  void on_completion(const Completion& receive) {
    if (receive.ok()) publish(receive);
    context_.write_copies->release(receive.copy);
    if (!failed()) post(receive.id);
  }

 private:
  bool is_datagram() const { return settings_.type == QpType::ud; }

  QpChange ready_to_receive(Psn psn) const {
    Path path =
        context_.device.path_to(settings_.peer.address, settings_.fixed().mac.value_or(MacAddress::broadcast()));
    path.version = settings_.connection.path.version;
    path.traffic_class = settings_.connection.path.traffic_class;
    QpChange change{.state = QpState::rtr,
                    .path = path,
                    .path_mtu = settings_.connection.path_mtu,
                    .dest_qp = settings_.fixed().qp,
                    .receive_psn = psn};
    if (settings_.type == QpType::rc) {
      change.max_dest_rd_atomic = limits::max_rd_atomic;
      change.min_rnr_timer = settings_.connection.min_rnr_timer;
    }
    return change;
  }

  void post(std::uint64_t slot) {
    qp_.post_receive({slot, Sge{buffers_.address() + slot * slot_bytes_, slot_bytes_, buffers_.lkey()}});
  }

  void publish(const Completion& receive) {
    if (receive.opcode == Opcode::receive_write_immediate) {
      context_.publish(receive, settings_.peer.address);
      return;
    }
    const Bytes message = memory_.bytes().subspan(receive.id * slot_bytes_, receive.byte_length);
    if (!is_datagram())
      context_.publish(receive, settings_.peer.address, message);
    else if (const IpAddress sender = sender_of(message.data()); settings_.peer.contains(sender))
      context_.publish(receive, sender, message.subspan(datagram_header_bytes));
    else
      context_.refuse(sender, "fixed", fmt::format("{:#x}", settings_.number),
                      "a datagram's sender is not that QP's `peer`");
  }

  Context& context_;
  QpSettings settings_;
  Exports exports_;
  std::uint32_t slot_bytes_;
  Buffer memory_;
  MemoryRegion buffers_;
  QueuePair qp_;
  QpTraffic traffic_;
};

FixedQps::FixedQps(Context& context) : context_(context), cq_(context.device, fixed_cq_depth) {}

FixedQps::~FixedQps() = default;

std::string FixedQps::apply(const std::vector<const QpConfig*>& configs, const Regions& regions) {
  step();
  std::string unserved;
  auto earlier = std::exchange(qps_, {});
  for (const QpConfig* config : configs) {
    const QpSettings& settings = config->settings;
    std::unique_ptr<Qp> qp = std::move(earlier[settings.number]);
    if (qp && (qp->settings() != settings || qp->exports().has_broken())) qp.reset();
    try {
      if (!qp) qp = std::make_unique<Qp>(context_, cq_, settings);
      qp->exports().offer(regions, config->regions);
      qp->report_traffic();
      qp->only_region = config->regions.size() == 1 ? config->regions.front() : "";
      qps_[settings.number] = std::move(qp);
    } catch (const std::exception& failure) {
      // Another service may have drawn this number, or memory may be short. The other QPs still start.
      unserved = fmt::format("{}: QP {:#x} is not served: {}", config->origin, settings.number, failure.what());
      log::error(unserved);
    }
  }
  return unserved;
}

void FixedQps::report_traffic() {
  for (const auto& [number, qp] : qps_) qp->report_traffic();
}

void FixedQps::step() {
  while (const std::size_t count = cq_.poll(completions_)) {
    for (const Completion& receive : std::span(completions_).first(count)) {
      Qp& qp = *qps_.at(receive.qp);
      qp.on_completion(receive);
      if (qp.failed() && (failed_.empty() || failed_.back() != &qp)) failed_.push_back(&qp);
    }
  }
  // A failed QP is reset only now, when no completion from before its error is left.
  for (Qp* qp : failed_) {
    if (!qp->failed()) continue;
    qp->arm(qp->expected_psn());
    ++rearms_;
    log::about_peer(fmt::format("QP {:#x} had an error, and is ready again for PSN {}", qp->settings().number,
                                qp->expected_psn().value()));
  }
  failed_.clear();
}

}  // namespace uroce::daemon

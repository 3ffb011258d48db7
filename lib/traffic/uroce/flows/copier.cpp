#include "copier.hpp"

#include <fmt/format.h>

namespace uroce::flows {
namespace {

/// How soon a QP with nothing to do asks for a piece again. Another lcore's completion does not wake it.
constexpr Duration idle_interval = std::chrono::microseconds(200);
/// A FLUSH may wait long for a disk, and this gives it a minute.
constexpr std::uint8_t flush_timeout = 21;

}  // namespace

Copier::Copier(HostResources& shared, std::uint32_t flow)
    : FlowEndpoint(shared),
      load_(shared.plan.group_of(flow).load),
      copy_(*shared.plan.group_of(flow).copy),
      end_(add_end(flow, true, needs())),
      qp_(*end_.qps.front()),
      keys_(shared.add_local_region(copy_.memory(shared.provider()))) {}

Copier::~Copier() {
  if (has_begun_) --copy_.active_qps;
  for (const Copy::Piece& piece : outstanding_) copy_.give_back(piece);
}

Time Copier::advance(Time now) {
  if (!std::exchange(has_begun_, true)) begin();
  is_done_ = outstanding_.empty() && copy_.progress().is_done;
  if (is_done_) return never;
  if (qp_.endpoint->state() != ConnectionState::established) throw std::runtime_error(qp_.why_closed());
  if (const unsigned qps = copy_.active_qps; qps != paced_for_qps_) pace(qps);
  while (outstanding_.size() < Copy::pieces_per_qp) {
    const std::optional<Copy::Piece> piece = copy_.claim();
    if (!piece) break;
    post(outstanding_.emplace_back(*piece));
  }
  return outstanding_.empty() ? now + idle_interval : never;
}

void Copier::pace(unsigned qps) {
  paced_for_qps_ = qps;
  if (load_.rate > 0)
    qp_.endpoint->limit_packet_rate(load_.rate / (8.0 * qps * qp_.endpoint->path_mtu()));
  else if (!load_.is_reliable())
    qp_.endpoint->limit_packet_rate(usual_unreliable_packet_rate);
}

void Copier::begin() {
  ++copy_.active_qps;
  if (copy_.request().region.empty()) return;
  const RegionOffer offer = RegionOffer::decode(qp_.endpoint->private_data());
  copy_.admit(offer);
  qp_.peer_memory = offer.start;
}

void Copier::post(const Copy::Piece& piece) {
  const CopyRequest& request = copy_.request();
  const RemoteAddress remote = qp_.peer_memory + request.offset + piece.position;
  if (piece.kind == Copy::Piece::Kind::begin_notice || piece.kind == Copy::Piece::Kind::end_notice) {
    const auto notice = copy_.notice_for(piece).encode();
    qp_.post({.id = qp_.send_id(0), .inline_data = notice});
    return;
  }
  if (piece.kind == Copy::Piece::Kind::flush) {
    qp_.endpoint->set_timeout(std::max(flush_timeout, resources.plan.group_of(qp_.flow).connection.timeout));
    qp_.post({.id = qp_.send_id(0),
              .opcode = Opcode::flush,
              .remote = remote,
              .flush = {.persistent = true, .whole_region = true}});
    return;
  }
  qp_.post({.id = qp_.send_id(0),
            .opcode = request.immediate ? Opcode::write_with_immediate : request.opcode,
            .local = MemoryArea{piece.bytes.data(), keys_}.local(piece.bytes.size()),
            .remote = remote,
            .immediate = request.immediate.value_or(0)});
}

void Copier::on_completion(FlowQp& /*qp*/, const Completion& /*completion*/, Time /*now*/) {
  const Copy::Piece piece = outstanding_.front();
  outstanding_.pop_front();
  end_.tally.bytes += piece.bytes.size();
  copy_.complete(piece);
}

std::string Copier::explain(Status status) const {
  const std::uint32_t mtu = qp_.endpoint->path_mtu();
  // Connecting takes only small frames, so a path that is too narrow shows at the first full one.
  const std::uint32_t smaller = mtu > 1024 ? 1024 : mtu / 2;
  if (status != Status::retry_exceeded || end_.tally.bytes != 0 || smaller < 256 || outstanding_.empty() ||
      outstanding_.front().bytes.size() <= smaller)
    return FlowEndpoint::explain(status);
  return fmt::format(
      "RETRY_EXC_ERR: the peer stopped answering once the data began. The path MTU of {} is a likely cause, because "
      "small frames got through; try -m {}, or raise the MTU of every link and switch on the way",
      mtu, smaller);
}

}  // namespace uroce::flows

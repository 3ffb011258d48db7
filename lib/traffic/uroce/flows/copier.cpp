#include "copier.hpp"

#include <fmt/format.h>

#include <uroce/flows/region_offer.hpp>

namespace uroce::flows {
namespace {

constexpr std::uint32_t usual_piece_bytes = 256 << 10;
constexpr std::uint32_t piece_count = 8;
/// A FLUSH may wait long for a disk, and this gives it a minute.
constexpr std::uint8_t flush_timeout = 21;

}  // namespace

Needs Copier::needs(const Copy& copy) {
  return {.capacity = {.send_depth = piece_count, .receive_depth = 1},
          .bytes = copy.immediate ? slot_bytes_for(copy.length.value_or(0)) : piece_count * usual_piece_bytes};
}

Copier::Copier(HostResources& shared, std::uint32_t flow)
    : FlowEndpoint(shared),
      load_(shared.plan.group_of(flow).load),
      copy_(*shared.plan.group_of(flow).copy),
      qp_(*add_end(flow, true, needs(copy_)).qps.front()),
      pieces_(shared.allocate(needs(copy_).bytes)) {}

Time Copier::advance(Time /*now*/) {
  if (phase_ == Phase::starting) begin();
  if (phase_ != Phase::copying) return never;
  if (qp_.endpoint->state() != ConnectionState::established) throw std::runtime_error(qp_.why_closed());
  // An empty file still has its immediate to deliver.
  while (outstanding_ < piece_count && (posted_bytes_ < total_bytes() || (copy_.immediate && posted_pieces_ == 0)))
    post_piece();
  if (outstanding_ != 0) return never;
  phase_ = copy_.flush ? Phase::flushing : Phase::done;
  if (!copy_.flush) return never;
  qp_.endpoint->set_timeout(flush_timeout);
  qp_.post({.id = qp_.send_id(0),
            .opcode = Opcode::flush,
            .remote = qp_.peer_memory + copy_.offset,
            .flush = {.persistent = true, .whole_region = true}});
  return never;
}

void Copier::begin() {
  phase_ = Phase::copying;
  if (load_.rate > 0)
    qp_.endpoint->limit_packet_rate(load_.rate / (8.0 * qp_.endpoint->path_mtu()));
  else if (!load_.is_reliable())
    qp_.endpoint->limit_packet_rate(usual_unreliable_packet_rate);
  if (!copy_.region.empty()) take_offer();
}

void Copier::take_offer() {
  const RegionOffer offer = RegionOffer::decode(qp_.endpoint->private_data());
  const bool writes = copy_.opcode == Opcode::write;
  if (!allows(offer.access, writes ? Access::remote_write : Access::remote_read))
    throw std::runtime_error(
        fmt::format(R"(region "{}" does not have "{}" in its access)", copy_.region, writes ? "write" : "read"));
  if (copy_.offset > offer.size || total_bytes() > offer.size - copy_.offset)
    throw std::runtime_error(fmt::format("{} bytes at offset {} do not fit region \"{}\", which has {}", total_bytes(),
                                         copy_.offset, copy_.region, offer.size));
  const bool can_flush = allows(offer.access, Access::flush_persistent);
  if (copy_.flush && !can_flush)
    throw std::runtime_error(fmt::format("region \"{}\" has no file, so it cannot be made durable", copy_.region));
  copy_.flush = writes && can_flush;
  copy_.length = copy_.length.value_or(offer.size - copy_.offset);
  qp_.peer_memory = offer.start;
}

std::uint32_t Copier::piece_bytes_at(std::uint64_t position) const {
  return copy_.immediate ? total_bytes() : std::min<std::uint64_t>(usual_piece_bytes, total_bytes() - position);
}

void Copier::post_piece() {
  const std::uint32_t bytes = piece_bytes_at(posted_bytes_);
  if (copy_.opcode == Opcode::write) copy_.exchange(piece_at(posted_bytes_).first(bytes));
  qp_.post({.id = qp_.send_id(0),
            .opcode = copy_.immediate ? Opcode::write_with_immediate : copy_.opcode,
            .local = piece_at(posted_bytes_).local(bytes),
            .remote = qp_.peer_memory + copy_.offset + posted_bytes_,
            .immediate = copy_.immediate.value_or(0)});
  posted_bytes_ += bytes;
  ++posted_pieces_;
  ++outstanding_;
}

void Copier::on_completion(FlowQp& /*qp*/, const Completion& /*completion*/, Time /*now*/) {
  if (phase_ == Phase::flushing) {
    phase_ = Phase::done;
    return;
  }
  const std::uint32_t bytes = piece_bytes_at(copy_.completed_bytes);
  if (copy_.opcode == Opcode::read) copy_.exchange(piece_at(copy_.completed_bytes).first(bytes));
  copy_.completed_bytes += bytes;
  --outstanding_;
}

std::string Copier::explain(Status status) const {
  const std::uint32_t mtu = qp_.endpoint->path_mtu();
  // Connecting takes only small frames, so a path that is too narrow shows at the first full one.
  const std::uint32_t smaller = mtu > 1024 ? 1024 : mtu / 2;
  if (status != Status::retry_exceeded || copy_.completed_bytes != 0 || smaller < 256 || total_bytes() <= smaller)
    return FlowEndpoint::explain(status);
  return fmt::format(
      "RETRY_EXC_ERR: the peer stopped answering once the data began. The path MTU of {} is a likely cause, because "
      "small frames got through; try -m {}, or raise the MTU of every link and switch on the way",
      mtu, smaller);
}

}  // namespace uroce::flows

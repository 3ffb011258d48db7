#include "transfer.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::traffic {
namespace {

constexpr std::uint32_t usual_piece_bytes = 256 << 10;
constexpr std::uint32_t piece_count = 8;
/// A FLUSH may wait long for a disk, and this gives it a minute.
constexpr std::uint8_t flush_timeout = 21;

ConnectOptions options_for(const TransferPlan& plan) {
  ConnectOptions options = plan.options;
  if (plan.fixed) options.fixed = plan.fixed->peer;
  options.private_data = private_text(plan.region);
  return options;
}

}  // namespace

Transfer::Transfer(Device& device, TransferPlan plan, Exchange exchange)
    : plan_(std::move(plan)),
      exchange_(std::move(exchange)),
      piece_bytes_(plan_.immediate ? std::max<std::uint64_t>(total_bytes(), 1) : usual_piece_bytes),
      domain_(device),
      cq_(device, 2 * piece_count),
      pieces_(domain_, (plan_.immediate ? 1 : piece_count) * piece_bytes_),
      qp_(domain_, cq_,
          {.type = plan_.transport, .number = plan_.fixed ? std::optional(plan_.fixed->local_qp) : std::nullopt}),
      connection_(qp_, plan_.peer, plan_.port, options_for(plan_)) {}

void Transfer::step() {
  if (done()) return;
  for (Completion completion; cq_.poll({&completion, 1}) == 1;) on_completion(completion);
  if (!done() && connection_.state() >= ConnectionState::closing)
    throw std::runtime_error(connection_.error().empty() ? "the peer closed the connection" : connection_.error());
  if (phase_ == Phase::connecting && connection_.state() == ConnectionState::established) begin();
  if (phase_ == Phase::copying) post_pieces();
}

void Transfer::begin() {
  phase_ = Phase::copying;
  set_pace();
  if (!plan_.fixed) {
    take_offer(RegionOffer::decode(connection_.private_data()));
    return;
  }
  start_ = plan_.fixed->memory + plan_.offset;
  if (plan_.transport != QpType::rc) return;
  qp_.post_send(plan_.fixed->opening(plan_.seed));
  phase_ = Phase::opening;
}

void Transfer::set_pace() {
  if (!plan_.rate && plan_.transport == QpType::rc) return;
  const QpAttributes& attributes = qp_.attributes();
  const double packets = plan_.rate ? *plan_.rate / (8.0 * attributes.path_mtu) : usual_unreliable_packet_rate;
  // A QP's limit counts whole frames.
  const wire::FrameBuilder builder(attributes.path, qp_.number(), attributes.dest_qp);
  std::array<std::uint8_t, max_frame_bytes> frame{};
  const std::uint32_t frame_bytes =
      builder.seal(frame.data(), builder.begin(frame.data(), {}, attributes.path_mtu) + attributes.path_mtu);
  qp_.modify({.state = QpState::rts, .rate_limit = packets * 8 * frame_bytes});
}

void Transfer::fail(Status status) const {
  const std::uint32_t mtu = qp_.attributes().path_mtu;
  // Connecting takes only small frames, so a path that is too narrow shows at the first full one.
  const std::uint32_t smaller = mtu > 1024 ? 1024 : mtu / 2;
  if (status == Status::retry_exceeded && phase_ == Phase::copying && completed_ == 0 && smaller >= 256 &&
      total_bytes() > smaller)
    throw std::runtime_error(fmt::format(
        "RETRY_EXC_ERR: the peer stopped answering once the data began. The path MTU of {} is a likely cause, because "
        "small frames got through; try -m {}, or raise the MTU of every link and switch on the way",
        mtu, smaller));
  throw std::runtime_error(std::string(describe(status)));
}

void Transfer::take_offer(const RegionOffer& offer) {
  const bool writes = plan_.opcode == Opcode::write;
  if (!allows(offer.access, writes ? Access::remote_write : Access::remote_read))
    throw std::runtime_error(
        fmt::format(R"(region "{}" does not have "{}" in its access)", plan_.region, writes ? "write" : "read"));
  if (plan_.offset > offer.size || total_bytes() > offer.size - plan_.offset)
    throw std::runtime_error(fmt::format("{} bytes at offset {} do not fit region \"{}\", which has {}", total_bytes(),
                                         plan_.offset, plan_.region, offer.size));
  const bool can_flush = allows(offer.access, Access::flush_persistent);
  if (plan_.flush && !can_flush)
    throw std::runtime_error(fmt::format("region \"{}\" has no file, so it cannot be made durable", plan_.region));
  plan_.flush = writes && can_flush;
  plan_.length = plan_.length.value_or(offer.size - plan_.offset);
  start_ = offer.start + plan_.offset;
}

void Transfer::on_completion(const Completion& completion) {
  if (completion.status == Status::flushed) return;  // the connection tells why
  if (!completion.ok()) fail(completion.status);
  if (phase_ != Phase::copying) {
    phase_ = phase_ == Phase::opening ? Phase::copying : Phase::done;
    return;
  }
  if (plan_.opcode == Opcode::read) exchange_(bytes_of(piece_at(completed_)));
  completed_ += completion.byte_length;
  --outstanding_;
}

void Transfer::post_pieces() {
  // An empty file still has its immediate to deliver.
  for (; (posted_ < total_bytes() || plan_.immediate) && outstanding_ < piece_count; ++outstanding_) {
    const Sge piece = piece_at(posted_);
    SendRequest request{.opcode = plan_.opcode, .local = piece, .remote = start_ + posted_};
    if (plan_.opcode == Opcode::write) exchange_(bytes_of(piece));
    posted_ += piece.length;
    if (posted_ == total_bytes() && plan_.immediate) {
      request.opcode = Opcode::write_with_immediate;
      request.immediate = *plan_.immediate;
      plan_.immediate.reset();
    }
    qp_.post_send(request);
  }
  if (outstanding_ != 0) return;
  phase_ = plan_.flush ? Phase::flushing : Phase::done;
  if (!plan_.flush) return;
  qp_.modify({.state = QpState::sqd});
  qp_.modify({.state = QpState::sqd, .timeout = flush_timeout});
  qp_.modify({.state = QpState::rts});
  qp_.post_send({.opcode = Opcode::flush, .remote = start_, .flush = {.persistent = true, .whole_region = true}});
}

Sge Transfer::piece_at(std::uint64_t position) const {
  return pieces_.slice(position % pieces_.size(), std::min<std::uint64_t>(piece_bytes_, total_bytes() - position));
}

MutableBytes Transfer::bytes_of(const Sge& piece) const {
  return pieces_.bytes().subspan(piece.address - pieces_.address(), piece.length);
}

}  // namespace uroce::traffic

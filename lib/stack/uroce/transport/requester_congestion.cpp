// What a requester does for congestion control that uses ACKs or telemetry.
#include <cmath>

#include "requester.hpp"

namespace uroce::transport {
namespace {

/// Enough for an algorithm to react within a round trip, at a cost of about 2% of a full window.
constexpr double telemetry_requests_per_window = 8;
/// A small window has fewer, down to one.
constexpr double least_bytes_between_requests = 8192;
}  // namespace

bool Requester::send_timed_packet(FrameBurst& burst, bool ack_request, Time now) {
  const Sequence sequence = queue_.next();
  const bool is_again = sequence < first_unsent_;
  if (qp_.algorithm->uses_telemetry) ask_for_telemetry(burst, now);
  const EntropySet::Index path = mrc_ ? choose_path(burst, now) : 0;
  const std::size_t before = burst.bytes();
  if (!queue_.send_data_packet(burst, ack_request, now, is_again)) return false;

  const auto bytes = static_cast<std::uint16_t>(burst.bytes() - before);
  // The copy that a NACK was about will never arrive.
  const SendLog::Entry* earlier = is_again ? timed_->log.find(sequence) : nullptr;
  const bool was_refused = earlier != nullptr && earlier->is_lost && !earlier->is_ambiguous;
  timed_->log.add({sequence, now, bytes, path, false, is_again, is_again && !was_refused}, unacked_);
  timed_->mean_packet_bytes += (bytes - timed_->mean_packet_bytes) / 16;
  timed_->bytes_until_telemetry -= bytes;
  return true;
}

/// The request goes just ahead of a packet, so it meets the same queues.
void Requester::ask_for_telemetry(FrameBurst& burst, Time now) {
  if (timed_->bytes_until_telemetry > 0 || burst.room() < 2) return;
  const double window = window_.packets() * timed_->mean_packet_bytes;
  timed_->bytes_until_telemetry =
      std::min(window, std::max(window / telemetry_requests_per_window, least_bytes_between_requests));
  std::array<std::uint8_t, wire::Telemetry::size> payload{};
  wire::Telemetry{.sent_at = static_cast<std::uint32_t>(now.count())}.write(payload.data());
  const wire::Headers headers{
      .opcode = wire::op::telemetry_request, .dest_qp = qp_.attributes.dest_qp, .psn = Psn(first_unsent_)};
  qp_.commit_paced(burst, qp_.builder.build(burst.next(), headers, payload), now);
}

void Requester::on_telemetry(const wire::Packet& packet, Time now) {
  const std::optional<wire::Telemetry> telemetry = wire::Telemetry::parse(packet.payload);
  if (!telemetry || !timed_ || !qp_.algorithm->uses_telemetry) {
    qp_.environment.drop(packet, {Drop::bad_response, packet.headers.opcode, Psn(unacked_).value()});
    return;
  }
  const Duration age(static_cast<std::uint32_t>(now.count()) - telemetry->sent_at);
  qp_.rate_control->on_telemetry(telemetry->hops(), now - age, now);
  follow_rate_control();
}

void Requester::report_progress(Sequence first, Time now) {
  // MRC's SACKs have told it all already.
  if (mrc_) return;
  std::uint64_t bytes = 0;
  std::optional<Time> sent_at;
  bool is_ambiguous = false;
  for (Sequence sequence = first; sequence < unacked_; ++sequence)
    if (const SendLog::Entry* entry = timed_->log.find(sequence)) {
      bytes += entry->bytes;
      sent_at = entry->sent_at;
      is_ambiguous |= entry->is_ambiguous;
    }
  if (bytes != 0) report_ack(bytes, is_ambiguous ? std::nullopt : sent_at, now);
}

void Requester::report_ack(std::uint64_t bytes, std::optional<Time> sent_at, Time now) {
  if (!qp_.algorithm->uses_acks) return;
  qp_.rate_control->on_ack({bytes, bytes_in_flight(), sent_at, std::exchange(timed_->is_marked, false)}, now);
  follow_rate_control();
}

void Requester::report_loss(std::uint64_t bytes, Time now) {
  if (!qp_.algorithm->uses_acks) return;
  qp_.rate_control->on_loss(bytes, bytes_in_flight(), now);
  follow_rate_control();
}

std::uint64_t Requester::bytes_in_flight() const {
  const std::size_t lost = mrc_ ? std::min<std::size_t>(mrc_->lost.size(), in_flight()) : 0;
  return static_cast<std::uint64_t>(static_cast<double>(in_flight() - lost) * timed_->mean_packet_bytes);
}

void Requester::follow_rate_control() {
  qp_.follow_rate_control();
  const double packets = qp_.rate_control ? std::ceil(qp_.rate_control->window() / timed_->mean_packet_bytes) : 0;
  window_.limit_to(packets >= 1 && packets < window_.most() ? static_cast<std::uint32_t>(packets) : window_.most());
}

}  // namespace uroce::transport

#include "message_source.hpp"

#include <numeric>

namespace uroce::stateless {

MessageSource::MessageSource(const MessagePlan& plan) : plan_(plan), message_(current_message()) {
  std::iota(payload_.begin(), payload_.end(), 0);
  for (std::uint32_t qp = 0; qp < plan.qps; ++qp) {
    Path path = plan.path;
    if (plan.source_port) path.flow_label = wire::flow_label_for_port(*plan.source_port + qp);
    builders_.emplace_back(path, plan.first.source_qp + qp, plan.first.dest_qp + qp);
  }
}

wire::Segments MessageSource::current_message() const {
  // A READ request takes a PSN for each response.
  const std::uint32_t psns = std::max(1U, (plan_.size + plan_.path_mtu - 1) / plan_.path_mtu);
  wire::Headers headers = plan_.first;
  headers.length = plan_.size;
  headers.psn = headers.psn + round_ * psns;
  headers.dest_qp += qp_;
  headers.source_qp += qp_;
  return {headers, plan_.size, plan_.path_mtu};
}

std::optional<FrameSource::Next> MessageSource::peek() {
  if (plan_.count != 0 && round_ == plan_.count) return std::nullopt;
  return Next{.payload_bytes = message_.payload_bytes(packet_), .priority = plan_.path.priority()};
}

std::uint32_t MessageSource::build(std::uint8_t* frame) {
  const std::uint32_t size =
      builders_[qp_].build(frame, message_.headers(packet_), Bytes(payload_).first(message_.payload_bytes(packet_)));
  if (++packet_ < message_.count()) return size;
  packet_ = 0;
  qp_ = (qp_ + 1) % plan_.qps;
  round_ += qp_ == 0 ? 1 : 0;
  message_ = current_message();
  return size;
}

}  // namespace uroce::stateless

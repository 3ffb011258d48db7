#include "connection.hpp"

namespace uroce::test {

Connection::Connection(NodePair& nodes, std::uint32_t number, const QpAttributes& attributes, Random& random,
                       std::uint32_t longest_message)
    : ends_{End{nodes.a, number, &nodes.a.create_qp(number)}, End{nodes.b, number + 1, &nodes.b.create_qp(number + 1)}},
      flows_{Flow(ends_[0], ends_[1], random, longest_message), Flow(ends_[1], ends_[0], random, longest_message)} {
  nodes.connect(*ends_[0].qp, *ends_[1].qp, attributes);
}

void Connection::on_completion(const Completion& completion) {
  const int side = completion.qp == ends_[0].number ? 0 : 1;
  if (completion.opcode >= Opcode::receive) {
    flows_[1 - side].on_receive_done(completion);
    return;
  }
  const Status status = completion.status;
  const bool follows_from_trouble = status == Status::flushed || status == Status::retry_exceeded ||
                                    status == Status::rnr_retry_exceeded || status == Status::remote_access_error;
  if (!completion.ok() && !(may_fail_ && follows_from_trouble))
    throw std::logic_error("a request failed with " + std::string(describe(status)));
  failed_ |= !completion.ok();
  flows_[side].on_request_done(completion);
}

void Connection::reset(int side) {
  ends_[side].node.engine.modify_qp(*ends_[side].qp, {.state = QpState::reset});
  flows_[side].forget_requests();
  flows_[1 - side].forget_receives();
}

void Connection::destroy(int side) {
  ends_[side].node.engine.destroy_qp(*std::exchange(ends_[side].qp, nullptr));
  flows_[side].forget_requests();
  flows_[1 - side].forget_receives();
}

void Connection::close() {
  for (End& end : ends_)
    if (end.qp != nullptr && end.qp->state() != QpState::reset)
      end.node.engine.modify_qp(*end.qp, {.state = QpState::error});
}

void Connection::finish() {
  for (Flow& flow : flows_) flow.check_at_end();
  for (const int side : {0, 1})
    if (ends_[side].qp != nullptr) destroy(side);
}

}  // namespace uroce::test

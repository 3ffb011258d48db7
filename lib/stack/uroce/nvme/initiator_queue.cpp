#include "initiator_queue.hpp"

#include <stdexcept>

namespace uroce::nvme {

InitiatorQueue::InitiatorQueue(std::uint32_t depth, RegisteredMemory memory, WorkId id)
    : memory_(memory), id_(id), tags_(depth, not_sent) {
  unsent_.reserve(depth);
  while (depth > 0) free_ids_.push_back(--depth);
}

void InitiatorQueue::take_work(WorkRequests& into) {
  const std::uint32_t count =
      std::min<std::size_t>(unsent_.size(), capacity(tags_.size()).send_depth - unacknowledged_);
  for (std::uint32_t taken = 1; const auto& [id, tag] : std::span(unsent_).first(count)) {
    tags_[id] = tag;
    into.receives.push_back({id_.receive(next_receive_), response_at(next_receive_).sge(sizeof(Response))});
    if (++next_receive_ == tags_.size()) next_receive_ = 0;
    // The last one's completion stands for all of them.
    SendRequest& send = into.add_send(id_.send(count), Opcode::send, taken++ == count);
    send.local = command_at(id).sge(sizeof(Command));
  }
  unacknowledged_ += count;
  unsent_.erase(unsent_.begin(), unsent_.begin() + count);
}

std::optional<InitiatorQueue::Answer> InitiatorQueue::on_completion(const Completion& completion) {
  const std::uint32_t value = WorkId::value_in(completion.id);
  if (!WorkId::is_receive(completion.id)) {
    unacknowledged_ -= value;
    return std::nullopt;
  }
  const auto response = load<Response>(response_at(value).data);
  if (completion.byte_length != sizeof(Response) || response.id >= tags_.size() || tags_[response.id] == not_sent)
    throw std::runtime_error("the target answered a command that was not sent");
  free_ids_.push_back(response.id);
  return Answer{response, std::exchange(tags_[response.id], not_sent)};
}

}  // namespace uroce::nvme

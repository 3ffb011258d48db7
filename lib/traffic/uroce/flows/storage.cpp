#include "storage.hpp"

namespace uroce::flows {
namespace {

/// In little-endian order. A reply holds only the slot.
struct StorageCommand {
  std::uint32_t slot;
  std::uint32_t size;
  std::uint64_t number;
  std::uint64_t address;
  std::uint32_t rkey;
  std::uint32_t is_write;
};

/// No slot has this number.
constexpr std::uint32_t reply_id = (1U << 31) - 1;

flows::Pattern block_pattern(const Plan& plan, const Channel& channel, std::uint64_t number) {
  return {Dice(plan.seed, channel.flow).next(), channel.lane, number};
}

void expect_capsules(const StorageLayout& layout, Area memory, std::span<Channel* const> lanes) {
  for (std::uint32_t receive = 0; receive < layout.slots; ++receive)
    lanes[receive % lanes.size()]->expect(receive,
                                          layout.received(memory, receive).local(StorageLayout::command_bytes));
}

}  // namespace

StorageInitiator::StorageInitiator(Site& at, std::uint32_t flow, const StorageLayout& layout)
    : Source(at, flow, true, layout.needs(), false),
      layout_(layout),
      memory_(site.allocate(layout.needs().bytes)),
      awaited_(layout.slots) {
  expect_capsules(layout_, memory_, end.lanes);
}

void StorageInitiator::issue(Channel& channel, const Message& message, std::uint32_t slot) {
  const bool is_write = message.operation == Operation::write;
  Area data = is_write ? site.outgoing() : site.incoming();
  if (load.verify) data = layout_.data(memory_, slot);
  if (load.verify && is_write) block_pattern(site.plan, channel, message.number).fill(data.first(message.size));
  const Area command = StorageLayout::to_send(memory_, slot);
  store(command.data, StorageCommand{htole32(slot), htole32(message.size), htole64(message.number),
                                     htole64(data.remote().address), htole32(data.keys.rkey), is_write ? ~0U : 0});
  awaited_[slot] = 2;
  channel.post({.id = channel.send_id(slot), .local = command.local(StorageLayout::command_bytes)});
}

void StorageInitiator::on_completion(Channel& channel, const Completion& completion, Time now) {
  std::uint32_t slot = Channel::value_in(completion);
  if (Channel::is_receive(completion)) {
    end.control_bytes += completion.byte_length;
    const Area reply = layout_.received(memory_, slot);
    const std::uint32_t receive = std::exchange(slot, le32toh(uroce::load<std::uint32_t>(reply.data)));
    channel.expect(receive, reply.local(StorageLayout::command_bytes));
  }
  const Message* message = message_in(slot);
  if (message == nullptr || message->lane != channel.lane)
    throw WrongData("the target answered a command that was not sent");
  if (--awaited_[slot] > 0) return;
  if (load.verify && message->operation == Operation::read) {
    check_data(layout_.data(memory_, slot).first(message->size), block_pattern(site.plan, channel, message->number),
               channel.lane, message->number);
    ++end.tally.checked;
  }
  complete(slot, now);
}

StorageTarget::StorageTarget(Site& at, std::uint32_t flow, const StorageLayout& layout)
    : Actor(at),
      layout_(layout),
      end_(add_end(flow, false, layout.needs())),
      memory_(site.allocate(layout.needs().bytes)),
      fetches_(layout.slots),
      lanes_(layout.load.qps) {
  expect_capsules(layout_, memory_, end_.lanes);
}

void StorageTarget::on_completion(Channel& channel, const Completion& completion, Time /*now*/) {
  const std::uint32_t value = Channel::value_in(completion);
  Lane& lane = lanes_[channel.lane];
  if (Channel::is_receive(completion)) {
    end_.control_bytes += completion.byte_length;
    lane.waiting.push_back(value);
  } else if (value == reply_id) {
    --lane.served;
  } else {
    if (layout_.load.verify) {
      const Fetch& fetch = fetches_[value];
      check_data(layout_.data(memory_, value).first(fetch.size), block_pattern(site.plan, channel, fetch.number),
                 channel.lane, fetch.number);
      ++end_.tally.checked;
    }
    reply(channel, value);
  }
  for (; !lane.waiting.empty() && lane.served < layout_.commands_served(); ++lane.served) {
    on_command(channel, lane.waiting.front());
    lane.waiting.erase(lane.waiting.begin());
  }
}

void StorageTarget::on_command(const Channel& channel, std::uint32_t receive) {
  const Area arrived = layout_.received(memory_, receive);
  const auto command = load<StorageCommand>(arrived.data);
  channel.expect(receive, arrived.local(StorageLayout::command_bytes));
  const std::uint32_t slot = le32toh(command.slot);
  const Fetch wanted{le64toh(command.number), le32toh(command.size)};
  if (slot >= layout_.slots || wanted.size > layout_.data_bytes)
    throw WrongData("the initiator sent a command that does not fit the scenario");

  const bool is_write = command.is_write != 0;
  Area data = is_write ? site.incoming() : site.outgoing();
  if (layout_.load.verify) data = layout_.data(memory_, slot);
  if (layout_.load.verify && !is_write) block_pattern(site.plan, channel, wanted.number).fill(data.first(wanted.size));
  fetches_[slot] = wanted;
  channel.post({.id = channel.send_id(slot),
                .opcode = is_write ? Opcode::read : Opcode::write,
                .local = data.local(wanted.size),
                .remote = {le64toh(command.address), le32toh(command.rkey)},
                .signaled = is_write});
  if (!is_write) reply(channel, slot);
}

void StorageTarget::reply(const Channel& channel, std::uint32_t slot) const {
  const Area reply = StorageLayout::to_send(memory_, slot);
  store(reply.data, htole32(slot));
  channel.post({.id = channel.send_id(reply_id), .local = reply.local(StorageLayout::reply_bytes)});
}

}  // namespace uroce::flows

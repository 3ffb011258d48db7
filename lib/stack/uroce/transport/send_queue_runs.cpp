// The send queue's common case. Each loop here does what send_queue.cpp would do for every request in turn, with what
// the requests have in common worked out once. It stops at anything else.
#include "send_queue.hpp"

namespace uroce::transport {
namespace {

/// Fills in all but the entry's place in the queue. False unless the request is a SEND or WRITE of one packet, whose
/// data fits into the entry.
[[gnu::always_inline]] inline bool fill_plain(SendEntry& entry, const SendRequest& request, const QpContext& qp) {
  const Opcode opcode = request.opcode;
  if (opcode > Opcode::write_with_immediate || opcode == Opcode::send_with_invalidate) return false;
  const std::span<const Sge> sges = request.local.elements();
  if (request.inline_data.empty() && sges.size() == 1) {
    if (sges.front().length > qp.mtu()) return false;
    entry.length = (entry.element = sges.front()).length;
  } else {
    const std::size_t length = request.inline_data.size();
    if (!sges.empty() || length > sizeof entry.element || length > qp.capacity.inline_bytes) return false;
    entry.length = length;
    copy_payload(reinterpret_cast<std::uint8_t*>(&entry.element), request.inline_data);
  }
  entry.id = request.id;
  entry.address = request.remote.address;
  entry.rkey = request.remote.rkey;
  entry.immediate = request.immediate;
  entry.packets = 1;
  entry.opcode = opcode;
  entry.status = Status::success;
  entry.sge_count = sges.size();
  entry.flags = SendEntry::flags_of(request);
  return true;
}

[[gnu::always_inline]] inline void fill_and_seal(const Frame& frame, const wire::FrameBuilder::Prefix& prefix,
                                                 Bytes payload, const std::uint8_t* next_payload) {
  const wire::RunLayout& layout = prefix.layout;
  wire::store_icrc(frame.data + layout.icrc,
                   wire::chosen_crc_form.copy({frame.data + layout.network, frame.data + prefix.payload}, payload,
                                              *layout.mask, next_payload));
}

}  // namespace

PostResult SendQueue::post(const SendRequest& request) {
  SendEntry& entry = entries_[entries_.end_index()];
  if (entries_.full() || !takes_plain_requests() || !fill_plain(entry, request, qp_)) return post_any(request);
  entry.first = end_++;
  entry.receives_before = receives_posted_;
  receives_posted_ += entry.opcode != Opcode::write ? 1 : 0;
  entries_.push();
  return PostResult::ok;
}

PostResult SendQueue::post(std::span<const SendRequest> requests) {
  while (!requests.empty()) {
    std::size_t posted = requests.size() > 1 && takes_plain_requests() ? post_plain(requests) : 0;
    if (posted == 0) {
      if (const PostResult result = post(requests.front()); result != PostResult::ok) return result;
      posted = 1;
    }
    requests = requests.subspan(posted);
  }
  return PostResult::ok;
}

std::size_t SendQueue::post_plain(std::span<const SendRequest> requests) {
  const QpContext& qp = qp_;
  const SendRequest* request = requests.data();
  Sequence end = end_;
  std::uint32_t receives = receives_posted_;
  for (SendEntry& entry : entries_.run_from(entries_.end_index(), std::min(requests.size(), room()))) {
    if (!fill_plain(entry, *request++, qp)) break;
    entry.first = end++;
    entry.receives_before = receives;
    receives += entry.opcode != Opcode::write ? 1 : 0;
  }
  const std::size_t count = end - end_;
  entries_.push(count);
  end_ = end;
  receives_posted_ = receives;
  return count;
}

std::size_t SendQueue::send_run(FrameBurst& burst, std::size_t most) {
  const SendEntry& first = current();
  if (first.packets != 1 || first.length == 0 || (!first.is_inline() && first.sge_count != 1) ||
      first.opcode == Opcode::send_with_invalidate || is_xrc(qp_.type))
    return 0;
  const bool is_long = first.length >= wire::crc::shortest_copy;
  if (is_long && (!wire::CrcForm::can_copy(first.length) || burst.allows_zero_copy(first.length))) return 0;
  std::array<const std::uint8_t*, wire::PendingIcrcs::capacity> messages;
  const std::span<const SendEntry> entries = entries_.run_from(
      current_, std::min({most, messages.size(), std::min(entries_.end_index(), drain_end_) - current_}));
  const std::uint64_t shape = first.shape();
  std::size_t count = 0;
  if (first.is_inline()) {
    for (; count < entries.size() && entries[count].shape() == shape; ++count)
      messages[count] = reinterpret_cast<const std::uint8_t*>(data_of(current_ + count));
  } else {
    using Keys = memory::KeyTable::Cursor;
    Keys keys(qp_.environment.keys, Keys::Side::local, first.length, Access::none, qp_.accessor());
    for (const SendEntry& entry : entries) {
      if (entry.shape() != shape) break;
      messages[count] = keys.reach(entry.element.lkey, entry.element.address);
      if (messages[count] == nullptr) break;
      ++count;
    }
  }
  if (count == 0) return 0;
  const std::span<const SendEntry> run = entries.first(count);
  if (is_long)
    build_long_run(burst, run, messages);
  else if (first.is_write())
    build_run<true, false>(burst, run, messages);
  else
    build_run<false, false>(burst, run, messages);
  current_ += count;
  next_ += count;
  return count;
}

void SendQueue::build_long_run(FrameBurst& burst, std::span<const SendEntry> run,
                               std::span<const std::uint8_t* const> messages) {
  if (run.front().is_write())
    build_run<true, true>(burst, run, messages);
  else
    build_run<false, true>(burst, run, messages);
}

template <bool IsWrite, bool IsLong>
void SendQueue::build_run(FrameBurst& burst, std::span<const SendEntry> run,
                          std::span<const std::uint8_t* const> messages) {
  const SendEntry& first = run.front();
  const std::uint32_t length = first.length;
  const bool has_immediate = first.opcode == (IsWrite ? Opcode::write_with_immediate : Opcode::send_with_immediate);
  const std::uint8_t opcode = (IsWrite ? wire::op::write_only : wire::op::send_only) + (has_immediate ? 1 : 0);
  const wire::FrameBuilder::Prefix prefix = qp_.builder.prefix_for(
      {.opcode = opcode, .solicited = first.solicited() && first.uses_receive(), .dest_qp = qp_.attributes.dest_qp},
      length);
  const std::span<const Frame> frames = burst.commit_run(run.size(), prefix.frame_size);

  const SendEntry* entry = run.data();
  const std::uint8_t* const* message = messages.data();
  for (const Frame& frame : frames) {
    std::uint8_t* const bth = frame.data + prefix.layout.bth;
    std::uint8_t* const payload = frame.data + prefix.payload;
    store(frame.data, prefix.bytes);
    wire::write_psn(bth, true, Psn(entry->first));
    if (IsWrite) wire::write_reth(bth + wire::bth_bytes, {entry->address, entry->rkey, length});
    if (has_immediate) store_be32(payload - sizeof entry->immediate, entry->immediate);
    if (IsLong) {
      // The processor cannot guess where the next message lies, as it can the next packet of a long one.
      fill_and_seal(frame, prefix, {*message, length}, entry != &run.back() ? message[1] : nullptr);
    } else {
      if (length % 4 != 0) store<std::uint32_t>(payload + length, 0);
      copy_payload(payload, {*message, length});
    }
    ++message;
    ++entry;
  }
  if (!IsLong) wire::seal_run(frames, prefix.layout);
}

std::size_t SendQueue::send_middle_run(FrameBurst& burst, std::size_t most) {
  const SendEntry& entry = current();
  const std::uint32_t mtu = qp_.mtu();
  const std::size_t count = std::min<std::size_t>(most, entry.end() - 1 - next_);
  if (count == 0 || entry.sge_count != 1 || burst.allows_zero_copy(mtu) || is_xrc(qp_.type)) return 0;
  const std::uint8_t* payload = current_memory().start_of_only();
  if (payload == nullptr) return 0;
  payload += (next_ - entry.first) * mtu;

  const wire::FrameBuilder::Prefix prefix = qp_.builder.prefix_for(
      {.opcode = entry.is_write() ? wire::op::write_middle : wire::op::send_middle, .dest_qp = qp_.attributes.dest_qp},
      mtu);
  for (const Frame& frame : burst.commit_run(count, prefix.frame_size)) {
    store(frame.data, prefix.bytes);
    wire::write_psn(frame.data + prefix.layout.bth, false, Psn(next_++));
    fill_and_seal(frame, prefix, {std::exchange(payload, payload + mtu), mtu}, nullptr);
  }
  return count;
}

void SendQueue::complete_data_before(Sequence end) {
  // The request at the end of a drain raises an event, which `complete_oldest` does.
  const std::uint64_t limit = std::min(current_, drain_end_ - (drain_end_ != 0 ? 1 : 0));
  while (!empty() && oldest().carries_data() && oldest().end() <= end) {
    const std::uint64_t first = entries_.begin_index();
    const std::span<const SendEntry> run = entries_.run_from(first, limit - std::min(limit, first));
    const auto is_silent = [end](const SendEntry& entry) {
      return !entry.signaled() && entry.carries_data() && entry.end() <= end;
    };
    const std::size_t silent = std::ranges::find_if_not(run, is_silent) - run.begin();
    entries_.pop(silent);
    unreported_ += silent;
    if (silent == 0) complete_oldest(Status::success);
  }
}

}  // namespace uroce::transport

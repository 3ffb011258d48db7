#include "flow.hpp"

namespace uroce::test {
namespace {

bool is_atomic(Opcode opcode) { return opcode >= Opcode::compare_swap && opcode <= Opcode::atomic_write; }
bool is_write(Opcode opcode) { return opcode == Opcode::write || opcode == Opcode::write_with_immediate; }

bool overlap(const Sge& left, const Sge& right) {
  return left.address < right.address + right.length && right.address < left.address + left.length;
}

Bytes bytes_in(const std::uint64_t& word) { return {reinterpret_cast<const std::uint8_t*>(&word), sizeof word}; }

}  // namespace

Flow::Flow(End& from, End& to, Random& random, std::uint32_t longest_message)
    : from_(from),
      to_(to),
      random_(random),
      longest_message_(longest_message),
      local_(from.node, depth * slot_bytes()),
      target_(to.node, 4 * slot_bytes(), [this](MutableBytes, FlushTicket ticket) { tickets_.push_back(ticket); }),
      inbox_(to.node, depth * slot_bytes()),
      window_(from.node.keys().add_window(from.node.domain, WindowType::type1)) {}

/// Up to four pieces of the request's own slot, with gaps between them. Some may be empty.
std::vector<Sge> Flow::scatter_list(const ModelledRegion& over, std::uint64_t id, std::uint32_t size) {
  std::vector<Sge> sges;
  std::uint64_t at = id % depth * slot_bytes();
  for (std::uint32_t left = random_.pick({1, 1, 2, 4}); left > 0; --left) {
    at += random_.between(0, 7);
    sges.push_back(over.region.sge(at, left == 1 ? size : random_.between(0, size)));
    at += sges.back().length;
    size -= sges.back().length;
  }
  return sges;
}

Bytes Flow::random_bytes(std::uint32_t size) {
  static const ByteVector pool = pattern(1 << 18);
  return Bytes(pool).subspan(random_.between(0, pool.size() - size), size);
}

/// Without a fence, a change may overtake an earlier READ, and a WRITE an earlier atomic.
bool Flow::needs_fence(const Request& request) const {
  if (!is_write(request.opcode) && !is_atomic(request.opcode)) return false;
  return std::ranges::any_of(requests_, [&](const Request& earlier) {
    return (earlier.opcode == Opcode::read || (is_atomic(earlier.opcode) && is_write(request.opcode))) &&
           overlap(earlier.remote, request.remote);
  });
}

void Flow::post(Opcode opcode, std::uint32_t size, bool signaled) {
  Request request{.id = requests_posted_++, .opcode = opcode, .signaled = signaled};
  // Atomics share a few words, so that their order shows.
  request.remote =
      is_atomic(opcode) ? Sge{8 * random_.between(0, 3), 8} : Sge{random_.between(0, 4 * slot_bytes() - size), size};
  const WindowBinding binding{window_.key, window_.key, local_.region.key(), Access::remote_read, 0, size};
  SendRequest posted{.id = request.id,
                     .opcode = opcode,
                     .remote = target_.region.remote(request.remote.address),
                     .signaled = signaled,
                     .fenced = needs_fence(request) || random_.one_in(32),
                     .immediate = random_.any(),
                     .flush = {.length = size, .persistent = random_.one_in(2)},
                     .binding = &binding};
  if (opcode <= Opcode::write_with_immediate) {
    prepare_data(request, posted);
  } else if (opcode == Opcode::read) {
    request.local = scatter_list(local_, request.id, size);
    const Bytes result = target_.expected(request.remote.address, size);
    request.result.assign(result.begin(), result.end());
  } else if (is_atomic(opcode)) {
    prepare_atomic(request, posted);
  }
  posted.local = std::span<const Sge>(request.local);
  require(from_.node.engine.post(*from_.qp, posted) == PostResult::ok, "a valid request can be posted");
  requests_.push_back(std::move(request));
}

void Flow::prepare_data(Request& request, SendRequest& posted) {
  const Bytes data = random_bytes(request.remote.length);
  if (data.size() <= usual_capacity.inline_bytes && random_.one_in(2)) {
    posted.inline_data = data;
  } else {
    request.local = scatter_list(local_, request.id, data.size());
    local_.fill(request.local, data);
  }
  if (is_write(request.opcode)) target_.expect({&request.remote, 1}, data);
  if (request.opcode == Opcode::write) return;
  arrivals_.push_back({request.opcode, posted.immediate, {data.begin(), data.end()}});
  request.arrivals = arrived_ + arrivals_.size();
}

void Flow::prepare_atomic(Request& request, SendRequest& posted) {
  const Bytes before = target_.expected(request.remote.address, 8);
  const auto original = load<std::uint64_t>(before.data());
  posted.operand = load<std::uint64_t>(random_bytes(8).data());
  posted.compare = original + random_.between(0, 1);
  std::uint64_t after = posted.operand;
  if (request.opcode == Opcode::fetch_add) after += original;
  if (request.opcode == Opcode::compare_swap && posted.compare != original) after = original;
  if (request.opcode != Opcode::atomic_write) {
    request.local = {local_.region.sge(request.id % depth * slot_bytes() + random_.between(0, 7), 8)};
    request.result.assign(before.begin(), before.end());
  }
  target_.expect({&request.remote, 1}, bytes_in(after));
}

void Flow::post_receive() {
  const std::uint64_t id = receives_done_ + receives_.size();
  receives_.push_back(scatter_list(inbox_, id, longest_message_));
  require(to_.qp->post(ReceiveRequest{id, std::span<const Sge>(receives_.back())}) == PostResult::ok,
          "a valid receive can be posted");
}

void Flow::finish_a_flush() {
  if (random_.one_in(2)) std::swap(tickets_.front(), tickets_.back());
  to_.node.engine.finish_flush(tickets_.front(), true);
  tickets_.pop_front();
}

void Flow::revoke_target() {
  target_.region.deregister();
  target_when_revoked_ = target_.region.read(0, target_.region.bytes().size());
}

void Flow::on_request_done(const Completion& completion) {
  for (; !requests_.empty() && requests_.front().id != completion.id; succeed_oldest())
    require(!requests_.front().signaled && !requests_failed_, "no request's completion is skipped");
  require(!requests_.empty(), "a request completes only once");
  require(completion.opcode == requests_.front().opcode, "a completion has its request's opcode");
  require(!requests_failed_ || completion.status == Status::flushed, "all requests after an error are flushed");
  if (!completion.ok()) {
    give_up_oldest();
    return;
  }
  require(requests_.front().signaled, "an unsignaled request succeeds in silence");
  succeed_oldest();
  if (requests_.empty()) require(target_.as_expected(), "the target holds what the completed requests put there");
}

void Flow::succeed_oldest() {
  const Request& request = requests_.front();
  require(arrived_ >= request.arrivals, "a message has been received by the time it completes");
  local_.expect(request.local, request.result);
  require(local_.as_expected(request.id % depth * slot_bytes(), slot_bytes()),
          "a READ or atomic brings back what the target held at its turn");
  requests_.pop_front();
}

void Flow::give_up_oldest() {
  const Request& request = requests_.front();
  requests_failed_ = true;
  if (!request.result.empty()) local_.excuse(request.local);
  if (is_write(request.opcode) || is_atomic(request.opcode)) in_doubt_.push_back(request.remote);
  requests_.pop_front();
}

void Flow::on_receive_done(const Completion& completion) {
  require(!receives_.empty() && completion.id == receives_done_, "receives complete once and in order");
  if (completion.ok()) {
    require(!arrivals_.empty(), "a message arrives only once");
    require(arrived_++ == receives_done_, "no receive succeeds after one was flushed");
    const Arrival& arrival = arrivals_.front();
    const bool written = is_write(arrival.opcode);
    require(completion.opcode == (written ? Opcode::receive_write_immediate : Opcode::receive) &&
                completion.byte_length == arrival.data.size() &&
                completion.has_immediate == (arrival.opcode != Opcode::send) &&
                (!completion.has_immediate || completion.immediate == arrival.immediate),
            "messages arrive in order, with their length and immediate data");
    if (!written) inbox_.expect(receives_.front(), arrival.data);
    arrivals_.pop_front();
  } else {
    require(completion.status == Status::flushed, "a receive that is large enough fails only by being flushed");
    if (receives_done_ == arrived_) inbox_.excuse(receives_.front());
  }
  require(inbox_.as_expected(completion.id % depth * slot_bytes(), slot_bytes()),
          "a receive holds its message and nothing else");
  receives_.pop_front();
  ++receives_done_;
}

void Flow::forget_requests() {
  while (!requests_.empty()) give_up_oldest();
}

void Flow::forget_receives() {
  if (!receives_.empty()) inbox_.excuse(receives_.front());
  receives_.clear();
}

void Flow::check_at_end() {
  require(requests_.empty() && receives_.empty(), "everything posted completes");
  require(target_when_revoked_.empty() || target_when_revoked_ == target_.region.read(0, target_when_revoked_.size()),
          "deregistered memory stays as it was");
  target_.excuse(in_doubt_);
  require(local_.as_expected() && target_.as_expected() && inbox_.as_expected(), "no byte lands outside its target");
}

}  // namespace uroce::test

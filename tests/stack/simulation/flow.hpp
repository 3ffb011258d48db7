#pragma once

#include <deque>

#include "modelled_region.hpp"
#include "support/random.hpp"

namespace uroce::test {

struct End {
  Node& node;
  std::uint32_t number;
  /// Null once it has been destroyed.
  Qp* qp;
};

/// One direction of an RC connection: it posts requests and receives, and holds what they lead to against a model in
/// which each request happens whole, once and in order. A departure from that throws std::logic_error.
class Flow : Pinned {
 public:
  static constexpr std::uint32_t depth = 24;

  Flow(End& from, End& to, Random& random, std::uint32_t longest_message);
  ~Flow() { from_.node.keys().remove(window_); }

  std::uint32_t longest_message() const { return longest_message_; }
  std::size_t outstanding() const { return requests_.size(); }
  bool has_room_for_receive() const { return receives_.size() < depth; }
  bool has_pending_flush() const { return !tickets_.empty(); }

  /// Addresses, scatter/gather lists, data and flags are random.
  void post(Opcode opcode, std::uint32_t size, bool signaled);
  void post_receive();
  void finish_a_flush();
  /// Deregisters the memory that requests aim at.
  void revoke_target();

  void on_request_done(const Completion& completion);
  void on_receive_done(const Completion& completion);
  /// For an end that was reset or destroyed, whose work never completes.
  void forget_requests();
  void forget_receives();
  /// Once neither end can act any more.
  void check_at_end();

 private:
  struct Request {
    std::uint64_t id = 0;
    Opcode opcode = Opcode::send;
    bool signaled = false;
    std::vector<Sge> local{};
    /// The part of the target that it uses.
    Sge remote{};
    /// What a READ or an atomic must bring back.
    ByteVector result{};
    /// How many receives must have completed once it has.
    std::uint64_t arrivals = 0;
  };

  struct Arrival {
    Opcode opcode;
    std::uint32_t immediate;
    ByteVector data;
  };

  std::size_t slot_bytes() const { return longest_message_ + 32; }
  std::vector<Sge> scatter_list(const ModelledRegion& over, std::uint64_t id, std::uint32_t size);
  Bytes random_bytes(std::uint32_t size);
  bool needs_fence(const Request& request) const;
  void prepare_data(Request& request, SendRequest& posted);
  void prepare_atomic(Request& request, SendRequest& posted);
  void succeed_oldest();
  void give_up_oldest();

  End& from_;
  End& to_;
  Random& random_;
  std::uint32_t longest_message_;
  ModelledRegion local_;
  ModelledRegion target_;
  ModelledRegion inbox_;
  memory::KeyEntry& window_;

  std::deque<Request> requests_;
  std::deque<Arrival> arrivals_;
  std::deque<std::vector<Sge>> receives_;
  std::deque<FlushTicket> tickets_;
  /// What failed requests would have changed.
  std::vector<Sge> in_doubt_;
  ByteVector target_when_revoked_;
  std::uint64_t requests_posted_ = 0;
  std::uint64_t receives_done_ = 0;
  std::uint64_t arrived_ = 0;
  bool requests_failed_ = false;
};

}  // namespace uroce::test

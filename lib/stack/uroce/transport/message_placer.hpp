#pragma once

#include <uroce/transport/qp_context.hpp>
#include <uroce/transport/write_copies.hpp>

namespace uroce::transport {

/// What became of a request packet. For anything but `done`, its drop has been counted.
enum class Verdict : std::uint8_t {
  done,
  not_ready,
  invalid_request,
  access_error,
  receive_too_small,
  receive_protection_error,
  operation_error,
  bad_xrceth,
};

/// A WRITE of which the first `received` bytes are in place.
struct PartialWrite {
  RemoteAddress target{};
  std::uint32_t length = 0;
  std::uint32_t received = 0;
};

/// Places arriving SENDs and WRITEs in memory, and completes the receives that they use. It knows nothing of PSNs.
class MessagePlacer {
 public:
  explicit MessagePlacer(QpContext& qp);

  PostResult post(const ReceiveRequest& request);
  bool holds_receive() const { return receive_.held; }
  std::uint32_t receives_available() const { return queue_->size() + (receive_.held ? 1 : 0); }

  /// Of all SENDs and WRITEs so far, unfinished ones included.
  std::uint64_t placed_bytes() const { return placed_bytes_; }

  /// XRC: turns to the SRQ that the packet names, with its protection domain and its CQ. Call it for every request.
  [[gnu::noinline]] Verdict select_srq(const wire::Packet& packet);
  /// Checks that the packet may follow the one before it.
  Verdict check_order(const wire::Packet& packet);
  /// For the next SEND or WRITE packet of an RC or UC QP.
  Verdict accept(const wire::Packet& packet);
  [[gnu::noinline, gnu::flatten]] void accept_datagram(const wire::Packet& packet);

  /// What a WRITE with immediate tells the program.
  struct Immediate {
    RemoteAddress written{};
    std::uint32_t length = 0;
    std::uint32_t value = 0;
    bool solicited = false;
  };
  /// For an MRC packet, which says where it goes and may come in any order.
  Verdict place_alone(const wire::Packet& packet);
  /// Completes a receive, once `cause` has made the WRITE whole. MRC has no RNR NAK, so it is an error if there is
  /// none.
  Verdict deliver(const wire::Packet& cause, const Immediate& immediate);

  // For a caller that places whole messages itself.
  bool is_between_messages() const { return wire::opcode_table[last_opcode_].last; }
  ReceiveQueue& receives() { return *queue_; }
  void on_whole_messages(std::uint8_t opcode, std::uint32_t count, std::uint32_t size) {
    placed_bytes_ += std::uint64_t{count} * size;
    if (count != 0) last_opcode_ = opcode;
  }

  /// Gives up the message in progress. The next one reuses its receive.
  void abandon() { last_opcode_ = between_messages; }
  /// Takes the next packet for the rest of this WRITE.
  void resume(const PartialWrite& write);
  void copy_writes_to(std::shared_ptr<WriteCopies> copies);
  /// Completes the receive that a `receive_too_small` or `receive_protection_error` verdict was about.
  void fail_receive(Verdict verdict);
  void flush();
  void reset();

  /// Null, with the drop counted and `verdict` set, unless both the QP and the key allow all of the range.
  std::uint8_t* reach(const wire::Packet& packet, RemoteAddress start, std::uint64_t length, Access needed,
                      Verdict& verdict);
  Verdict refuse(const wire::Packet& packet, Verdict verdict, Fault fault) {
    qp_.environment.drop(packet, fault);
    return verdict;
  }

 private:
  static constexpr std::uint8_t between_messages = wire::op::send_only;

  Verdict accept_send(const wire::Packet& packet, const wire::OpcodeInfo& info);
  Verdict accept_write(const wire::Packet& packet, const wire::OpcodeInfo& info);
  /// Returns the copy that this packet completes, if any.
  [[gnu::noinline]] std::uint32_t copy_write(const wire::Packet& packet);
  Verdict hold_receive(const wire::Packet& packet);
  Verdict scatter(const wire::Packet& packet, std::uint32_t offset, Bytes bytes);
  Completion completion_for(const wire::Packet& packet, Opcode opcode, std::uint32_t length) const;
  void complete(const Completion& completion, bool solicited);
  void complete_with(Status status);
  bool srq_is_gone() const;

  QpContext& qp_;
  ReceiveQueue own_queue_;
  // For XRC these two may dangle between packets, because an SRQ can be destroyed at any time.
  ReceiveQueue* queue_;
  Cq* cq_;
  TakenReceive receive_;
  std::uint8_t last_opcode_ = between_messages;
  std::uint32_t received_ = 0;
  std::uint32_t write_length_ = 0;
  std::uint64_t placed_bytes_ = 0;
  RemoteAddress write_target_;
  std::unique_ptr<WriteCopier> copier_;
  /// The XRC SRQ last selected. Its ID tells it from a later one with the same number.
  std::uint32_t srq_number_ = 0;
  std::uint32_t srq_id_ = 0;
};

}  // namespace uroce::transport

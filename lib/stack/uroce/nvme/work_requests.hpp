#pragma once

#include <vector>

#include <uroce/transport/work_request.hpp>

namespace uroce::nvme {

/// Memory that is registered at its own address.
struct RegisteredMemory {
  Sge sge(std::uint32_t length) const { return {reinterpret_cast<std::uintptr_t>(data), length, lkey}; }
  RegisteredMemory operator+(std::size_t offset) const { return {data + offset, lkey}; }

  std::uint8_t* data = nullptr;
  std::uint32_t lkey = 0;
};

/// What a queue asks its owner to post on its QP. The receives go first.
class WorkRequests {
 public:
  void clear() {
    receives.clear();
    send_count_ = 0;
  }

  /// The caller gives it its data, and the `remote` or `invalidate` that its opcode needs. Entries are used again,
  /// because clearing a whole one takes as long as posting it.
  SendRequest& add_send(std::uint64_t id, Opcode opcode, bool signaled = true) {
    if (send_count_ == sends_.size()) sends_.emplace_back();
    SendRequest& send = sends_[send_count_++];
    send.id = id;
    send.opcode = opcode;
    send.local = {};
    send.inline_data = {};
    send.signaled = signaled;
    return send;
  }
  std::span<const SendRequest> sends() const { return {sends_.data(), send_count_}; }

  std::vector<ReceiveRequest> receives;

 private:
  std::vector<SendRequest> sends_;
  std::size_t send_count_ = 0;
};

/// The upper half of a work request's ID is the owner's name for the queue. The lowest bit marks a receive, because a
/// failed completion does not say.
struct WorkId {
  static std::uint32_t queue_in(std::uint64_t id) { return id >> 32; }
  static std::uint32_t value_in(std::uint64_t id) { return static_cast<std::uint32_t>(id) >> 1; }
  static bool is_receive(std::uint64_t id) { return (id & 1) != 0; }

  std::uint64_t send(std::uint32_t value) const { return std::uint64_t{queue} << 32 | value << 1; }
  std::uint64_t receive(std::uint32_t value) const { return send(value) | 1; }

  std::uint32_t queue = 0;
};

}  // namespace uroce::nvme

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
struct WorkRequests {
  void clear() {
    receives.clear();
    sends.clear();
  }

  std::vector<ReceiveRequest> receives;
  std::vector<SendRequest> sends;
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

#pragma once

#include <deque>

#include <uroce/flows/flow_qp.hpp>
#include <uroce/flows/plan.hpp>
#include <uroce/flows/slowdowns.hpp>
#include <uroce/nvme/work_requests.hpp>

namespace uroce::flows {

/// Registered memory.
struct MemoryArea {
  MemoryArea from(std::size_t offset) const { return {data + offset, keys}; }
  MutableBytes first(std::size_t size) const { return {data, size}; }
  SgeList local(std::uint32_t size) const {
    return size == 0 ? SgeList() : Sge{reinterpret_cast<std::uintptr_t>(data), size, keys.lkey};
  }
  RemoteAddress remote() const { return {reinterpret_cast<std::uintptr_t>(data), keys.rkey}; }

  std::uint8_t* data = nullptr;
  provider::Registration keys{};
};

/// What one end of a flow, or one rank of a collective, takes of its host.
struct Needs {
  std::uint32_t qps = 1;
  QpCapacity capacity{};
  /// Of its own.
  std::uint64_t bytes = 0;
  /// Of the memory that all unchecked messages come from, and of that in which they land.
  std::uint64_t outgoing_bytes = 0;
  std::uint64_t incoming_bytes = 0;
  std::uint32_t shared_receives = 0;
  /// Beside `qps`, each for one command at a time.
  std::uint32_t admin_qps = 0;
};

/// All that a host's endpoints take together.
struct Demand {
  void add(const Needs& needs);
  std::uint64_t queue_memory() const { return qps * 8192 + requests * 384; }
  std::uint64_t memory() const { return bytes + outgoing_bytes + incoming_bytes + queue_memory(); }

  std::uint64_t qps = 0;
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
  std::uint64_t outgoing_bytes = 0;
  std::uint64_t incoming_bytes = 0;
  std::uint32_t shared_receives = 0;
};

/// What the endpoints of one host share: a CQ, memory, and the table of QPs.
class HostResources : Pinned {
 public:
  HostResources(provider::Provider& provider, const Plan& of, const Demand& needed);

  /// Zeroed, and open to the peers.
  MemoryArea allocate(std::size_t bytes);
  /// Memory of the caller's, which no peer may reach.
  provider::Registration add_local_region(MutableBytes memory) {
    return domain_->add_region(memory, Access::local_write);
  }
  FlowQp& add_qp(FlowQp qp, const QpCapacity& capacity);
  /// It is not among `qps`, so the connector leaves it alone.
  std::unique_ptr<provider::Endpoint> add_datagram_endpoint(const QpCapacity& capacity) {
    return domain_->add_endpoint(QpType::ud, capacity, std::nullopt);
  }
  provider::Provider& provider() const { return provider_; }
  std::size_t poll(std::span<Completion> into) { return domain_->poll(into); }

  std::deque<FlowQp>& qps() { return qps_; }
  /// Where unchecked messages come from, and where they land.
  MemoryArea outgoing() const { return outgoing_; }
  MemoryArea incoming() const { return incoming_; }

  const Plan& plan;
  const Demand demand;
  /// For any storage endpoint to fill and post. Sharing it keeps it in the cache.
  nvme::WorkRequests storage_work;
  Slowdowns slowdowns;

 private:
  provider::Provider& provider_;
  std::vector<Buffer> buffers_;
  std::unique_ptr<provider::Domain> domain_;
  std::deque<FlowQp> qps_;
  MemoryArea outgoing_;
  MemoryArea incoming_;
};

/// The room for one message: whole cache lines, and never none.
constexpr std::uint64_t slot_bytes_for(std::uint64_t size) {
  return std::max<std::uint64_t>(64, (size + 63) / 64 * 64);
}

}  // namespace uroce::flows

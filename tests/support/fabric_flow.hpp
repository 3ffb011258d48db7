#pragma once

#include <uroce/api/connection.hpp>
#include <uroce/fabric/simulator.hpp>

namespace uroce::test {

/// WRITEs without end between simulated hosts, over connections that the real control plane makes.
class WriteFlows : Pinned {
 public:
  WriteFlows(fabric::Simulator& simulator, std::uint32_t message_bytes, std::uint32_t depth)
      : simulator_(simulator), message_bytes_(message_bytes), depth_(depth) {
    for (fabric::NodeId host = 0; host < simulator.host_count(); ++host)
      ends_.emplace_back(simulator.host(host).device, message_bytes, depth * simulator.host_count());
  }

  /// Blocks until it is connected.
  void add(fabric::NodeId from, fabric::NodeId to, const ConnectOptions& options = {}) {
    QpOptions qp_options;
    qp_options.capacity.send_depth = depth_;
    Flow& flow = flows_.emplace_back(Flow{QueuePair(ends_[from].domain, ends_[from].cq, qp_options),
                                          QueuePair(ends_[to].domain, ends_[to].cq, qp_options), from, to});
    connections_.emplace_back(flow.sender, simulator_.address(to), service, options);
    const Connection& asked = connections_.back();
    connections_.push_back(ends_[to].listener.next().accept(flow.receiver));
    asked.wait();
  }

  void start() {
    for (std::size_t index = 0; index < flows_.size(); ++index)
      for (std::uint32_t posted = 0; posted < depth_; ++posted) post(index);
    for (fabric::NodeId host = 0; host < ends_.size(); ++host) {
      simulator_.host(host).step = [this, host](Time) { return post_again(ends_[host]); };
      simulator_.wake(host);
    }
  }

  /// Runs the simulation, and returns each flow's goodput in that time.
  std::vector<double> gbps_over(Duration duration) {
    for (Flow& flow : flows_) flow.completed = 0;
    simulator_.run_to(simulator_.now() + duration);
    std::vector<double> rates;
    rates.reserve(flows_.size());
    for (const Flow& flow : flows_) rates.push_back(8.0 * flow.completed * message_bytes_ / duration.count());
    return rates;
  }

  MutableBytes memory_of(fabric::NodeId host) const { return ends_[host].region.bytes(); }

 private:
  static constexpr std::uint16_t service = 7471;

  struct End {
    End(Device& device, std::uint32_t bytes, std::uint32_t completions)
        : domain(device),
          cq(device, completions),
          region(domain, bytes, Access::local_write | Access::remote_write),
          listener(device, service) {}

    ProtectionDomain domain;
    CompletionQueue cq;
    MemoryRegion region;
    Listener listener;
  };
  struct Flow {
    QueuePair sender;
    QueuePair receiver;
    fabric::NodeId from;
    fabric::NodeId to;
    std::uint64_t completed = 0;
  };

  void post(std::size_t index) {
    Flow& flow = flows_[index];
    flow.sender.post_send({.id = index,
                           .opcode = Opcode::write,
                           .local = ends_[flow.from].region.whole(),
                           .remote = ends_[flow.to].region.remote()});
  }

  Time post_again(End& end) {
    while (!end.cq.empty()) {
      const Completion completion = end.cq.wait();
      ++flows_[completion.id].completed;
      post(completion.id);
    }
    return never;
  }

  fabric::Simulator& simulator_;
  std::uint32_t message_bytes_;
  std::uint32_t depth_;
  std::deque<End> ends_;
  std::deque<Flow> flows_;
  std::deque<Connection> connections_;
};

}  // namespace uroce::test

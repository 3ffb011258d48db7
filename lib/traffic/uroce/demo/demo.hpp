#pragma once

#include <uroce/host/host.hpp>
#include <uroce/results/report.hpp>

// The two ends of `uroce demo`.
namespace uroce::demo {

/// Registers its memory, posts one receive, and does nothing more: that is the point of RDMA. It also serves the
/// client's benchmarks, until a stop signal.
void run_server(Host& host);

/// Runs each operation once and draws its packets, then measures the speed. `print` is given each line of text.
Json run_client(HostOptions options, const IpAddress& server, const std::function<void(const std::string&)>& print);

}  // namespace uroce::demo

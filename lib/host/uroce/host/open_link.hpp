#pragma once

#include <uroce/dpdk/port.hpp>
#include <uroce/host/link_spec.hpp>
#include <uroce/udp/udp_link.hpp>

// Chooses the driver for a `LinkSpec`. A new kind of link is added here and in link_spec.cpp.
namespace uroce::host {

/// Call it before DPDK starts. Throws std::invalid_argument for a bad link, and std::runtime_error for a NIC that this
/// machine is not set up for.
dpdk::PortSurvey survey_link(const LinkSpec& link, std::size_t lcores);

/// For any kind but `udp`. All but `shm` need a running `dpdk::Runtime`.
dpdk::PortLinks open_link(const LinkSpec& link, const dpdk::PortSettings& settings = {});
/// Opens the socket, and makes a link for each lcore.
dpdk::PortLinks open_udp(udp::UdpLink::Setup setup);

/// For a `memif` or `shm` link whose last user did not end cleanly.
void remove_files_if_unused(const LinkSpec& link) noexcept;

}  // namespace uroce::host

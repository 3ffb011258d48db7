#include "open_link.hpp"

#include <stdexcept>

#include <uroce/dpdk/rendezvous.hpp>
#include <uroce/host/shm_port.hpp>
#include <uroce/sim/sim_link.hpp>

namespace uroce::host {

dpdk::PortSurvey survey_link(const LinkSpec& link, std::size_t lcores) {
  link.validate();
  if (link.kind == LinkSpec::Kind::pci) return dpdk::survey_pci(link.name, lcores);
  if (link.kind == LinkSpec::Kind::shm && lcores > 1)
    throw std::invalid_argument("a shm link has one lcore at each end; give one CPU for each, or use --link memif");
  if (link.kind == LinkSpec::Kind::sim && lcores > 1)
    throw std::invalid_argument("a sim link has one lcore; give one CPU");
  return {.kernel_interface = link.kind == LinkSpec::Kind::iface ? link.name : ""};
}

dpdk::PortLinks open_link(const LinkSpec& link, const dpdk::PortSettings& settings) {
  link.validate();
  dpdk::PortLinks links;
  switch (link.kind) {
    case LinkSpec::Kind::memif:
      return dpdk::open_memif(link.name, settings);
    case LinkSpec::Kind::iface:
      return dpdk::open_iface(link.name, settings);
    case LinkSpec::Kind::vdev:
      return dpdk::open_vdev(link.name, settings);
    case LinkSpec::Kind::pci:
      return dpdk::open_pci(link.name, settings);
    case LinkSpec::Kind::udp:
      throw std::logic_error("a udp link is opened by open_udp");
    case LinkSpec::Kind::sim:
      links.push_back(std::make_unique<sim::SimLink>(link.name, settings.mac));
      break;
    case LinkSpec::Kind::shm:
      links.push_back(open_shm(link.name, settings.mac));
  }
  return links;
}

dpdk::PortLinks open_udp(udp::UdpLink::Setup setup) {
  setup.socket = std::make_shared<FileDescriptor>(udp::open_port(setup.settings));
  dpdk::PortLinks links;
  for (; setup.lcore < setup.lcores; ++setup.lcore) links.push_back(std::make_unique<udp::UdpLink>(setup));
  return links;
}

void remove_files_if_unused(const LinkSpec& link) noexcept try {
  // Whoever leaves last removes them.
  const dpdk::Rendezvous last(runtime_folder(), link.name, 1, link.kind == LinkSpec::Kind::shm ? "shm" : "memif");
} catch (const std::exception&) {
  return;  // other processes have the link now, and will remove them
}

}  // namespace uroce::host

#include "switch_job.hpp"

#include <uroce/base/signals.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/idler.hpp>
#include <uroce/host/open_link.hpp>

namespace uroce::jobs {
namespace {

/// DPDK starts only if a link needs it.
std::vector<std::unique_ptr<Link>> open_switch_links(const std::vector<std::string>& names,
                                                     std::optional<dpdk::Runtime>& runtime,
                                                     const std::function<void(std::string_view)>& on_note) {
  constexpr std::size_t megabytes_for_eal = 64;
  constexpr std::size_t megabytes_per_port = 8;
  std::vector<std::unique_ptr<Link>> links;
  for (const std::string& name : names) {
    const LinkSpec link = LinkSpec::parse(name);
    // The switch takes the last CPU, because other commands start from the first.
    if (!runtime && link.kind != LinkSpec::Kind::shm)
      runtime.emplace(
          dpdk::RuntimeSettings{{host::allowed_cpus().back()},
                                {"-m", std::to_string(megabytes_for_eal + megabytes_per_port * names.size())}});
    links.push_back(std::move(host::open_link(link, {.on_note = on_note}).front()));
  }
  return links;
}

}  // namespace

fabric::SwitchFile read_switch_file(const std::filesystem::path& path) {
  return fabric::SwitchFile::read(path, [](std::string_view text) {
    const LinkSpec link = LinkSpec::parse(text);
    if (!link.is_memory() && link.kind != LinkSpec::Kind::iface)
      throw std::invalid_argument("a switch's port is shm:NAME, memif:NAME or iface:NAME");
    return link.to_string();
  });
}

SwitchJob::SwitchJob(const fabric::SwitchFile& file, const std::function<void(std::string_view)>& on_note)
    : link_names_(file.links), switch_(file.topology, open_switch_links(file.links, runtime_, on_note), file.seed) {}

void SwitchJob::run(Duration duration) {
  const Time end = duration > Duration{} ? duration : fabric::end_of_time;
  const auto start = std::chrono::steady_clock::now();
  host::Idler idler;
  for (; elapsed_ < end && stop_requested == 0; elapsed_ = std::chrono::steady_clock::now() - start) {
    const Time due = switch_.poll(elapsed_);
    idler.after_poll(elapsed_, due, switch_.activity());
  }
  captures_.flush();
}

}  // namespace uroce::jobs

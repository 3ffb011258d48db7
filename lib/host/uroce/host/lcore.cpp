#include "lcore.hpp"

#include <stdexcept>

namespace uroce {
namespace {

constexpr std::uint64_t no_frames = 0;

}  // namespace

Lcore::Lcore(Setup setup, const host::LcoreGroup& group, const dpdk::Runtime& runtime, Allocator& allocator,
             control::Channel& channel)
    : index_(setup.index),
      port_(setup.port),
      index_in_port_(setup.index_in_port),
      cpu_(setup.cpu),
      group_(group),
      runtime_(runtime),
      link_(std::move(setup.link)),
      handed_off_(setup.handed_off != nullptr ? *setup.handed_off : no_frames),
      device_(allocator, channel, system_entropy(), setup.engine),
      idler_(setup.busy_poll, link_.get(), setup.wake_event) {
  device_.add_link(*link_, std::move(setup.addresses));
  device_.set_progress([this](Time deadline) { poll([](Time) { return never; }, deadline); });
}

/// Frames for this lcore may arrive on any queue, so the other lcores are polled too.
void Lcore::poll_other_lcores(Time now, Time due) {
  if (group_.state == host::LcoreGroup::State::failed) throw std::runtime_error("another lcore has failed");
  std::uint64_t all_activity = 0;
  for (const auto& lcore : group_.lcores) {
    if (lcore.get() != this) due = std::min(due, lcore->device_.poll(now));
    all_activity += lcore->activity();
  }
  idler_.after_poll(now, due, all_activity);
}

}  // namespace uroce

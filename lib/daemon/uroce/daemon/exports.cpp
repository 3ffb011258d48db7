#include "exports.hpp"

#include "worker.hpp"

namespace uroce::daemon {
namespace {

auto persist_through(Context& context, const std::shared_ptr<MappedFile>& file) {
  return [&context, file](MutableBytes range, FlushTicket ticket) {
    const auto answer = [&tasks = context.tasks, ticket](bool durable) {
      tasks.post([=](Worker& worker) { worker.device().finish_flush(ticket, durable); });
    };
    context.syncer.submit({file, range, answer});
  };
}

}  // namespace

void Exports::offer(const Regions& regions, std::span<const std::string> names) {
  by_key_.clear();
  files_.clear();
  for (const std::string& name : names) {
    const Region& region = regions.at(name);
    if (region.broken()) continue;
    RegionOptions options{.address = region.config.address, .key = region.rkey, .device_memory = region.dma_buf};
    if (region.file) options.persist = persist_through(context_, files_.emplace_back(region.file));
    const Access local = region.config.is_writable() ? Access::local_write : Access::none;
    by_key_.try_emplace(region.rkey, domain_, region.bytes(), region.remote_access() | local, options);
  }
}

}  // namespace uroce::daemon

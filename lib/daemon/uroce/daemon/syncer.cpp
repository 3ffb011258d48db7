#include "syncer.hpp"

#include <cstring>

#include "log.hpp"

namespace uroce::daemon {

void Syncer::submit(Job job) {
  std::unique_lock lock(mutex_);
  if (jobs_.size() == max_jobs) {
    lock.unlock();
    job.done(false);
    return;
  }
  jobs_.push_back(std::move(job));
  changed_.notify_one();
}

void Syncer::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); }) && !stop.stop_requested()) {
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    const bool durable = job.file->sync(job.range);
    if (!durable) log::about_peer(std::string("a FLUSH failed: ") + std::strerror(errno));
    job.done(durable);
    lock.lock();
  }
}

}  // namespace uroce::daemon

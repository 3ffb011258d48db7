#include "uring_disk.hpp"

#include <fmt/format.h>
#include <liburing.h>
#include <linux/falloc.h>

#include <cstring>

#include "log.hpp"
#include "namespace_file.hpp"

namespace uroce::daemon {
namespace {

using RequestKind = nvme::DiskRequest::Kind;

/// No more than this are in the kernel at once, so the completion ring cannot overflow.
constexpr unsigned ring_entries = 1024;
/// In one poll, so that copying from the page cache does not keep the lcore from its frames for long.
constexpr std::size_t submitted_at_once = 32;

NamespaceFile& file_of(const nvme::DiskRequest& request) {
  return *static_cast<NamespaceFile*>(request.space->storage.get());
}

Bytes some_zeros() {
  static std::array<std::uint8_t, 256 << 10> zeros;
  return zeros;
}

}  // namespace

void UringDisk::check_available() {
  io_uring ring{};
  if (const int result = io_uring_queue_init(1, &ring, 0); result < 0)
    throw std::runtime_error(
        fmt::format("a file needs io_uring, which is refused here ({}); allow it in kernel.io_uring_disabled or the "
                    "container's seccomp profile",
                    std::strerror(-result)));
  io_uring_queue_exit(&ring);
}

UringDisk::UringDisk() = default;

UringDisk::~UringDisk() {
  if (ring_) io_uring_queue_exit(ring_.get());
}

bool UringDisk::open_ring() {
  auto ring = std::make_unique<io_uring>();
  const int result = io_uring_queue_init(ring_entries, ring.get(), 0);
  if (result < 0) log::about_peer(fmt::format("cannot use io_uring: {}", std::strerror(-result)));
  if (result == 0) ring_ = std::move(ring);
  return result == 0;
}

void UringDisk::start(nvme::DiskRequest& request) {
  if (file_of(request).is_gone() || (!ring_ && !open_ring()))
    end(request, ESTALE);
  else if (request.kind == RequestKind::flush)
    queue_sync(request);
  else
    waiting_.push_back({&request, Step::main});
}

void UringDisk::abandon(const nvme::DiskRequest& request) {
  if (request.changes_data()) ++file_of(request).abandoned_changes;
}

void UringDisk::note_stall(const nvme::DiskRequest& request) { file_of(request).begin_stall(); }

void UringDisk::queue_sync(nvme::DiskRequest& request) {
  waiting_.push_back({&request, Step::sync, file_of(request).sync_ticket()});
}

bool UringDisk::try_submit(Operation operation) {
  nvme::DiskRequest& request = *operation.request;
  NamespaceFile& file = file_of(request);
  const bool syncs = operation.step == Step::sync;
  if (request.state == nvme::DiskRequest::State::abandoned || (syncs && file.has_synced(operation.ticket))) {
    end(request, 0);
    return true;
  }
  if (syncs ? !file.try_begin_sync() : request.changes_data() && file.abandoned_changes != 0) return false;
  prepare(operation);
  ++in_kernel_;
  return true;
}

void UringDisk::prepare(Operation operation) {
  const nvme::DiskRequest& request = *operation.request;
  const int file = file_of(request).descriptor();
  io_uring_sqe* const entry = io_uring_get_sqe(ring_.get());
  if (operation.step == Step::sync) {
    io_uring_prep_fsync(entry, file, IORING_FSYNC_DATASYNC);
  } else if (operation.step == Step::write_zeros) {
    io_uring_prep_write(entry, file, some_zeros().data(), std::min(request.length, some_zeros().size()),
                        request.offset);
  } else if (request.kind == RequestKind::read) {
    io_uring_prep_read(entry, file, request.data, request.length, request.offset);
  } else if (request.kind == RequestKind::write) {
    io_uring_prep_write(entry, file, request.data, request.length, request.offset);
  } else {
    io_uring_prep_fallocate(entry, file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(request.offset),
                            static_cast<off_t>(request.length));
  }
  // The step goes in the bits that the request's alignment leaves free.
  io_uring_sqe_set_data(entry, reinterpret_cast<std::uint8_t*>(operation.request) + static_cast<int>(operation.step));
}

void UringDisk::poll(std::vector<nvme::DiskRequest*>& ended) {
  if (ring_) {
    const std::size_t most = std::min<std::size_t>(in_kernel_ + submitted_at_once, ring_entries);
    auto kept = waiting_.begin();
    auto next = kept;
    for (; next != waiting_.end() && in_kernel_ < most; ++next)
      if (!try_submit(*next)) *kept++ = *next;
    waiting_.erase(kept, next);
    // What it fails to submit stays in the ring, for the next call.
    if (io_uring_sq_ready(ring_.get()) != 0) io_uring_submit(ring_.get());

    std::array<io_uring_cqe*, 2 * submitted_at_once> entries;
    const unsigned taken = io_uring_peek_batch_cqe(ring_.get(), entries.data(), entries.size());
    for (const io_uring_cqe* entry : std::span(entries).first(taken)) {
      const std::size_t step = entry->user_data % alignof(nvme::DiskRequest);
      auto* const tagged = static_cast<std::uint8_t*>(io_uring_cqe_get_data(entry));
      on_result({reinterpret_cast<nvme::DiskRequest*>(tagged - step), static_cast<Step>(step)}, entry->res);
    }
    io_uring_cq_advance(ring_.get(), taken);
    in_kernel_ -= taken;
  }
  for (const nvme::DiskRequest* request : ended_) {
    if (request->state == nvme::DiskRequest::State::abandoned && request->changes_data())
      --file_of(*request).abandoned_changes;
    if (request->has_stalled()) file_of(*request).end_stall();
  }
  ended.insert(ended.end(), ended_.begin(), ended_.end());
  ended_.clear();
}

void UringDisk::on_result(Operation operation, int result) {
  nvme::DiskRequest& request = *operation.request;
  const bool punches = operation.step == Step::main && request.kind >= RequestKind::zero;
  const bool is_interrupted = result == -EINTR || result == -EAGAIN;
  if (operation.step == Step::sync) {
    if (result < 0 && !is_interrupted) file_of(request).note_lost_writes();
    file_of(request).end_sync(!is_interrupted);
    is_interrupted ? queue_sync(request) : end(request, -result);
  } else if (is_interrupted) {
    waiting_.push_back(operation);
  } else if (punches && (result == -EOPNOTSUPP || result == -EINVAL)) {
    request.kind == RequestKind::zero ? waiting_.push_back({&request, Step::write_zeros}) : end(request, 0);
  } else if (result < 0) {
    end(request, -result);
  } else if (!punches && static_cast<std::uint64_t>(result) < request.length) {
    request.offset += result;
    request.length -= result;
    if (operation.step == Step::main) request.data += result;
    result == 0 ? end(request, ENODATA) : waiting_.push_back(operation);
  } else if (request.is_durable) {
    queue_sync(request);
  } else {
    end(request, 0);
  }
}

void UringDisk::end(nvme::DiskRequest& request, int error) {
  const NamespaceFile& file = file_of(request);
  if (error == 0 && (request.is_durable || request.kind == RequestKind::flush) && file.has_lost_writes()) error = EIO;
  ended_.push_back(&request);
  if (error == 0) return;
  const bool reads = request.kind == RequestKind::read;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG)
    request.status = nvme::StatusCode::capacity_exceeded;
  else
    request.status = reads ? nvme::StatusCode::read_error : nvme::StatusCode::write_fault;
  log::about_peer(
      fmt::format("cannot {} {}: {}", reads ? "read" : "write", file.path().native(), std::strerror(error)));
}

void UringDisk::wait_until_idle() {
  waiting_.clear();
  for (io_uring_cqe* entry = nullptr; in_kernel_ != 0;) {
    io_uring_submit_and_wait(ring_.get(), 1);
    for (; io_uring_peek_cqe(ring_.get(), &entry) == 0; --in_kernel_) io_uring_cqe_seen(ring_.get(), entry);
  }
}

}  // namespace uroce::daemon

#include "journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cstring>

#include "log.hpp"

namespace uroce::daemon {
namespace {

constexpr std::size_t lines_per_write = 4096;

FileDescriptor lock_ring(const std::filesystem::path& ring) {
  FileDescriptor lock(
      open((ring.native() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
  if (!lock) throw_errno("cannot make the event ring " + ring.native());
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error(fmt::format("another uroced has {}; give [events] another `ring`", ring.native()));
  return lock;
}

}  // namespace

Journal::Output::Output(std::filesystem::path name) : path(std::move(name)) {
  if (path.empty()) return;
  file = FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR | S_IRGRP));
  if (!file) throw_errno("cannot write to " + path.native());
  if (!std::filesystem::is_regular_file(path))
    throw std::runtime_error(path.native() + " is not a regular file; for a pipe, use `uroce events`");
}

Journal::Journal(const EventsConfig& config, std::uint32_t lcores)
    : ring_lock_(lock_ring(config.ring)),
      ring_(config.ring, lcores, config.ring_entries),
      json_(config.json),
      record_(config.record) {
  for (std::uint32_t i = 0; record_.file && i < lcores; ++i) payloads_.emplace_back(config.record_buffer);
  if (record_.file) record_end_ = lseek(record_.file.get(), 0, SEEK_END);
  if (json_.file || record_.file) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Journal::publish(std::uint32_t lcore, ReceiveEvent event, Bytes payload) {
  if (record_.file && payload.size() == event.length &&
      payloads_[lcore].has_room(sizeof(PayloadHeader) + event.length)) {
    event.record_offset = record_end_.fetch_add(event.length, std::memory_order_relaxed);
    payloads_[lcore].push(PayloadHeader{event.record_offset, event.length}, payload);
  } else if (record_.file) {
    record_overruns_.fetch_add(1, std::memory_order_relaxed);
  }
  ring_.publish(lcore, event);
}

void Journal::run(const std::stop_token& stop) {
  for (bool stopping = false, busy = true; busy || !stopping;) {
    if (!busy) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    stopping = stop.stop_requested();
    busy = json_.file ? write_lines() : write_payloads();
  }
  for (const Output* output : {&json_, &record_})
    if (output->file) fsync(output->file.get());
}

bool Journal::write_payloads() {
  taken_.clear();
  for (ByteRing& ring : payloads_) ring.take(taken_);
  // Neighbours in the file are moved together, and written at once.
  std::size_t run_size = 0;
  std::uint64_t run_offset = 0;
  for (std::size_t at = 0; at < taken_.size();) {
    const auto header = load<PayloadHeader>(&taken_[at]);
    if (header.offset != run_offset + run_size) {
      write(record_, Bytes(taken_).first(std::exchange(run_size, 0)), run_offset);
      run_offset = header.offset;
    }
    std::memmove(&taken_[run_size], &taken_[at] + sizeof header, header.size);
    run_size += header.size;
    at += sizeof header + header.size;
  }
  write(record_, Bytes(taken_).first(run_size), run_offset);
  return !taken_.empty();
}

bool Journal::write_lines() {
  std::string lines;
  reader_.append_json(lines, lines_per_write);
  json_overruns_ = reader_.overruns();
  // In this order, a payload is written before the line that names it.
  const bool had_payloads = write_payloads();
  if (lines.empty()) return had_payloads;
  // The end is looked up each time, because log rotation may have emptied the file.
  const off_t end = lseek(json_.file.get(), 0, SEEK_END);
  if (!write(json_, {reinterpret_cast<const std::uint8_t*>(lines.data()), lines.size()}, end))
    std::ignore = ftruncate(json_.file.get(), end);  // leaves no half line
  return true;
}

bool Journal::write(Output& output, Bytes bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(output.file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) {
      ++write_errors_;
      if (!std::exchange(output.failing, true))
        log::about_peer(
            fmt::format("cannot write to {}, so data is being lost: {}", output.path.native(), std::strerror(errno)));
      return false;
    }
    bytes = bytes.subspan(written);
    offset += written;
    output.failing &= !bytes.empty();
  }
  return true;
}

}  // namespace uroce::daemon

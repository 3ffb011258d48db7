#include "event_ring.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <bit>
#include <fstream>

#include <uroce/base/entropy.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/json/json.hpp>

#include "file_changes.hpp"

namespace uroce::daemon {

std::string ReceiveEvent::to_json() const {
  // Reused, because building an object for each event would take most of the writing thread's time.
  thread_local Json line;
  line["time_ns"] = time_ns;
  line["qp"] = qp;
  line["source"] = source.to_string();
  line["operation"] = is_write != 0 ? "write" : "send";
  line["immediate"] = null_unless(has_immediate != 0, immediate);
  line["address"] = null_unless(is_write != 0, address);
  line["rkey"] = null_unless(is_write != 0, rkey);
  line["length"] = length;
  line["record_offset"] = null_unless(record_offset != not_recorded, record_offset);
  return line.dump();
}

/// Nothing for a file that is missing or empty.
std::optional<EventRing::Header> EventRing::header_in(const std::filesystem::path& path) {
  const std::optional<struct stat> status = check_file(path, O_RDWR | O_CREAT);
  if (!status || status->st_size == 0) return std::nullopt;
  Header found{.magic = {}};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&found), sizeof found);
  if (found.magic != Header{}.magic)
    throw std::runtime_error(path.native() + " exists and is not an event ring; give [events] another `ring`");
  return found;
}

void EventRing::check(const std::filesystem::path& path) { header_in(path); }

/// Replaces a ring of another shape, and nothing else. Returns the size to map.
std::uint64_t EventRing::prepare_file(const std::filesystem::path& path, const Header& wanted) {
  const std::optional<Header> found = header_in(path);
  if (!found) {
    // The header comes first, so that no crash leaves a file that the next start would refuse.
    store(MappedFile(path, sizeof wanted, true).bytes().data(), wanted);
  } else if (*found != wanted) {
    // The new ring is made under another name, so that a full disk leaves the old one.
    const std::filesystem::path target = resolved_path(path);
    const std::filesystem::path aside = fmt::format("{}.{:08x}.part", target.native(), system_entropy()());
    FileChanges changes;
    changes.note(aside);
    store(MappedFile(aside, wanted.file_size(), true).bytes().data(), wanted);
    std::filesystem::rename(aside, target);
    changes.keep();
  }
  return wanted.file_size();
}

EventRing::EventRing(const std::filesystem::path& path, std::uint32_t lanes, std::uint32_t entries)
    : header_{.lanes = lanes, .entries = entries}, file_(path, prepare_file(path, header_), true) {}

EventRing::EventRing(const std::filesystem::path& path) : file_(path, 0, false) {
  if (file_.bytes().size() >= sizeof header_) header_ = load<Header>(block(0));
  if (header_.magic != Header{}.magic || lanes() == 0 || lanes() > 1024 || !std::has_single_bit(entries()) ||
      file_.bytes().size() < header_.file_size())
    throw std::runtime_error(path.native() + " is not an event ring");
}

EventReader::EventReader(const EventRing& ring, bool from_first) : ring_(ring) {
  for (std::uint32_t lane = 0; lane < ring.lanes(); ++lane)
    positions_.push_back(from_first ? 0 : ring.count(lane).load());
}

std::string EventReader::overrun_line(std::uint64_t count) { return Json{{"overrun", count}}.dump() + '\n'; }

std::optional<ReceiveEvent> EventReader::next() {
  for (std::uint32_t tried = 0; tried < ring_.lanes(); ++tried)
    if (const auto event = next_in(next_lane_++ % ring_.lanes())) return event;
  return std::nullopt;
}

std::optional<ReceiveEvent> EventReader::next_in(std::uint32_t lane) {
  for (std::uint64_t& position = positions_[lane]; position < ring_.count(lane).load(std::memory_order_acquire);) {
    const ReceiveEvent event = ring_.read(lane, position);
    std::atomic_thread_fence(std::memory_order_acquire);
    const std::uint64_t behind = ring_.count(lane).load(std::memory_order_relaxed) - position;
    if (behind < ring_.entries()) {
      ++position;
      return event;
    }
    // Skip to the middle of the ring, because the oldest event is about to be overwritten too.
    const std::uint64_t skipped = behind - ring_.entries() / 2;
    position += skipped;
    overruns_ += skipped;
  }
  return std::nullopt;
}

std::size_t EventReader::append_json(std::string& lines, std::size_t most) {
  std::size_t count = 0;
  for (; count < most; ++count) {
    const std::uint64_t earlier = overruns_;
    const std::optional<ReceiveEvent> event = next();
    if (overruns_ != earlier) lines += overrun_line(overruns_ - earlier);
    if (!event) break;
    lines += event->to_json() + '\n';
  }
  return count;
}

}  // namespace uroce::daemon

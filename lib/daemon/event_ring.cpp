#include "event_ring.hpp"

#include <fmt/format.h>

#include <bit>
#include <fstream>

namespace uroce::daemon {

std::string ReceiveEvent::to_json() const {
  const auto or_null = [](bool present, std::uint64_t value) { return present ? std::to_string(value) : "null"; };
  return fmt::format(R"({{"time_ns":{},"qp":{},"source":"{}","operation":"{}","immediate":{},"address":{},"rkey":{},)"
                     R"("length":{},"record_offset":{}}})",
                     time_ns, qp, source.to_string(), is_write != 0 ? "write" : "send",
                     or_null(has_immediate != 0, immediate), or_null(is_write != 0, address),
                     or_null(is_write != 0, rkey), length, or_null(record_offset != not_recorded, record_offset));
}

/// Removes a ring of another shape, and nothing else. Returns the size to map.
std::uint64_t EventRing::make_way(const std::filesystem::path& path, const Header& wanted) {
  Header found{.magic = {}};
  if (std::filesystem::is_regular_file(path) && !std::filesystem::is_empty(path)) {
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&found), sizeof found);
    if (found.magic != wanted.magic)
      throw std::runtime_error(path.native() + " exists and is not an event ring; give [events] another `ring`");
  }
  if (found == wanted) return wanted.file_size();
  // The header comes first, so that no crash leaves a file that the next start would refuse.
  if (found.magic == wanted.magic) std::filesystem::remove(path);
  store(MappedFile(path, sizeof wanted, true).bytes().data(), wanted);
  return wanted.file_size();
}

EventRing::EventRing(const std::filesystem::path& path, std::uint32_t lanes, std::uint32_t entries)
    : header_{.lanes = lanes, .entries = entries}, file_(path, make_way(path, header_), true) {}

EventRing::EventRing(const std::filesystem::path& path) : file_(path, 0, false) {
  if (file_.bytes().size() >= sizeof header_) header_ = load<Header>(block(0));
  if (header_.magic != Header{}.magic || lanes() == 0 || lanes() > 1024 || !std::has_single_bit(entries()) ||
      file_.bytes().size() < header_.file_size())
    throw std::runtime_error(path.native() + " is not an event ring");
}

EventReader::EventReader(const EventRing& ring) : ring_(ring) {
  for (std::uint32_t lane = 0; lane < ring.lanes(); ++lane) positions_.push_back(ring.count(lane));
}

std::optional<ReceiveEvent> EventReader::next() {
  for (std::uint32_t tried = 0; tried < ring_.lanes(); ++tried)
    if (const auto event = next_in(turn_++ % ring_.lanes())) return event;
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
    // To the middle, because the oldest event is about to be overwritten too.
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
    if (overruns_ != earlier) lines += fmt::format("{{\"overrun\":{}}}\n", overruns_ - earlier);
    if (!event) break;
    lines += event->to_json() + '\n';
  }
  return count;
}

}  // namespace uroce::daemon

#include "ladder_link.hpp"

#include <fmt/format.h>

#include <uroce/inspect/summary.hpp>
#include <uroce/wire/neighbour_message.hpp>

namespace uroce::demo {
namespace {

constexpr std::size_t ladder_width = 74;

std::string describe_other(const wire::Ethernet& ethernet) {
  const std::optional<wire::NeighbourMessage> message = wire::parse_neighbour_message(ethernet);
  return message ? inspect::summarise(*message) : "not RoCE";
}

}  // namespace

std::string LadderLink::heading(std::string_view left, std::string_view right) {
  return fmt::format("  {}{:>{}}", left, right, ladder_width + 3 - left.size());
}

std::span<const Frame> LadderLink::receive(Time now) {
  const std::span<const Frame> frames = inner().receive(now);
  if (drawing_)
    for (const Frame& frame : frames) draw(frame.bytes(), Direction::received);
  return frames;
}

void LadderLink::send(std::size_t count, Time now) {
  std::size_t kept = drawing_ ? 0 : count;
  for (const Frame& frame : reserved_.first(count).subspan(kept)) {
    if (!draw(frame.bytes(), Direction::sent)) continue;
    std::memmove(reserved_[kept].data, frame.data, frame.size);
    reserved_[kept++].size = frame.size;
  }
  inner().send(kept, now);
}

bool LadderLink::draw(Bytes frame, Direction direction) {
  wire::Packet packet;
  const bool is_roce = !wire::parse_frame(frame, packet);
  const std::string label = ' ' + (is_roce ? inspect::summarise(packet) : describe_other(packet.ethernet)) + ' ';
  const bool is_lost = is_roce && direction == Direction::sent && packet.headers.opcode == opcode_to_lose_;
  if (is_lost) {
    opcode_to_lose_.reset();
    rungs_.push_back(fmt::format("  |{:<{}} |", "--" + label + "--x  lost", ladder_width));
  } else if (direction == Direction::sent) {
    rungs_.push_back(fmt::format("  |{:-<{}}>|", "--" + label, ladder_width));
  } else {
    rungs_.push_back(fmt::format("  |<{:->{}}|", label + "--", ladder_width));
  }
  return !is_lost;
}

}  // namespace uroce::demo

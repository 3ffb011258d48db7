#include "capture_editor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/base/text.hpp>

namespace uroce::craft {
namespace {

constexpr std::size_t max_named_ranges = 4096;
constexpr Duration frame_spacing = std::chrono::microseconds(1);

std::uint64_t frame_number(std::string_view text) {
  const std::uint64_t number = parse_integer(text);
  if (number == 0) throw std::invalid_argument("frames count from 1");
  return number;
}

std::pair<std::string_view, std::string_view> split_at_colon(std::string_view text, std::string_view example) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos)
    throw std::invalid_argument(fmt::format("\"{}\" lacks a colon; write it like {}", printable(text), example));
  return {text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace

std::vector<FrameRange> FrameRange::parse_list(std::string_view text) {
  if (to_lower(trim(text)) == "all") return {FrameRange{}};
  std::vector<FrameRange> ranges;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = std::min(item.find('-'), item.size());
    const std::uint64_t first = frame_number(item.substr(0, dash));
    ranges.push_back({first, dash == item.size() ? first : frame_number(item.substr(dash + 1))});
    if (ranges.back().last < first) throw std::invalid_argument("put the lower end of a range first");
    if (ranges.size() > max_named_ranges)
      throw std::invalid_argument(fmt::format("name at most {} frames or ranges", max_named_ranges));
  }
  return ranges;
}

CaptureEditor::Rule& CaptureEditor::add(Change change, std::string_view frames) {
  Rule& rule = rules_.emplace_back(Rule{change, FrameRange::parse_list(frames)});
  for (const FrameRange& range : rule.frames)
    if (range.last != UINT64_MAX) highest_named_ = std::max(highest_named_, range.last);
  return rule;
}

void CaptureEditor::alter(std::string_view text) {
  const auto [frames, fields] = split_at_colon(text, "4:psn=7,icrc=keep");
  add(Change::alter, frames).alteration = Alteration(Assignment::parse_all({std::string(fields)}));
}

void CaptureEditor::snap(std::string_view text) {
  const auto [frames, bytes] = split_at_colon(text, "all:96");
  add(Change::snap, frames).snap_length = parse_size(bytes);
}

void CaptureEditor::reorder(std::string_view text) {
  const auto [moved, later] = split_at_colon(text, "3:5, which puts frame 3 after frame 5");
  if (frame_number(later) <= frame_number(moved))
    throw std::invalid_argument("a frame can only be delayed, so name the earlier one first");
  delays_[frame_number(moved)] = frame_number(later);
  highest_named_ = std::max(highest_named_, frame_number(later));
}

void CaptureEditor::pass(inspect::CapturedFrame frame) {
  if (frame.is_infiniband())
    throw std::invalid_argument(
        fmt::format("frame {} is native InfiniBand, and craft writes only Ethernet frames", frame.number));
  passed_ = frame.number;
  Held held{frame, {frame.bytes.begin(), frame.bytes.end()}, 1};
  for (Rule& rule : rules_) {
    if (std::ranges::none_of(rule.frames, [&](const FrameRange& range) { return range.has(frame.number); })) continue;
    if (rule.change == Change::drop) held.copies = 0;
    if (rule.change == Change::duplicate && held.copies != 0) ++held.copies;
    if (rule.change == Change::snap) held.bytes.resize(std::min(held.bytes.size(), rule.snap_length));
    if (rule.change == Change::alter)
      held.bytes = rule.alteration.apply({held.bytes, frame.original_size, frame.udp_port});
  }
  const auto delay = delays_.find(frame.number);
  if (delay != delays_.end()) {
    held_.emplace(delay->second, std::move(held));
    return;
  }
  held_.emplace_hint(held_.lower_bound(frame.number), frame.number, std::move(held));
  release(frame.number, frame.time);
}

void CaptureEditor::pass_capture(inspect::CaptureReader& reader, bool adds_times) {
  while (auto frame = reader.next()) {
    if (adds_times && frame->time == Time{}) frame->time = frame_spacing * (frame->number - 1);
    pass(*frame);
  }
}

void CaptureEditor::pass_message(const MessagePlan& plan) {
  build_message(plan, [&](Bytes frame) {
    pass({.number = passed_ + 1, .time = frame_spacing * passed_, .bytes = frame, .original_size = frame.size()});
  });
}

/// A delayed frame takes the time of the one that it follows, and brings those that wait for it in turn.
void CaptureEditor::release(std::uint64_t after, Time time) {
  for (std::vector<std::uint64_t> due{after}; !due.empty();) {
    const auto next = held_.lower_bound(due.back());
    if (next == held_.end() || next->first != due.back()) {
      due.pop_back();
      continue;
    }
    Held held = std::move(held_.extract(next).mapped());
    held.frame.bytes = held.bytes;
    held.frame.time = time;
    for (unsigned copy = 0; copy < held.copies; ++copy) sink_(held.frame);
    due.push_back(held.frame.number);
  }
}

void CaptureEditor::finish() const {
  if (highest_named_ > passed_)
    throw std::invalid_argument(
        fmt::format("there is no frame {}; the capture has {}", highest_named_, counted(passed_, "frame")));
  for (const Rule& rule : rules_) rule.alteration.require_all_used();
}

}  // namespace uroce::craft

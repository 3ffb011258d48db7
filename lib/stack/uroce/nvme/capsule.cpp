#include "capsule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::nvme {
namespace {

constexpr std::size_t max_nqn_bytes = 223;

/// A request and an acceptance both have this size. The first word of each is the format, 0.
using PrivateWords = std::array<std::uint16_t, 16>;

PrivateData private_data_of(const PrivateWords& words) {
  return Bytes(reinterpret_cast<const std::uint8_t*>(words.data()), sizeof words);
}

}  // namespace

std::string describe(StatusCode status) {
  using enum StatusCode;
  static constexpr auto meanings = std::to_array<std::pair<StatusCode, std::string_view>>({
      {invalid_opcode, "the command is not supported"},
      {invalid_field, "a field of the command is invalid"},
      {internal_error, "the target had an internal error"},
      {invalid_namespace, "there is no such namespace"},
      {sequence_error, "the command is out of sequence"},
      {write_protected, "the namespace is read-only"},
      {out_of_range, "the blocks lie outside the namespace"},
      {capacity_exceeded, "the target's disk is full"},
      {connect_busy, "the target has no room for another controller"},
      {connect_invalid_parameter, "there is no such subsystem, controller or queue"},
      {connect_host_not_allowed, "this host is not allowed"},
      {write_fault, "the target's disk could not be written"},
      {read_error, "the target's disk could not be read"},
  });
  const auto* const found = std::ranges::find(meanings, status, [](const auto& entry) { return entry.first; });
  return fmt::format("{} (status {:#x})", found != meanings.end() ? found->second : "the command failed",
                     static_cast<unsigned>(status));
}

PrivateData QueueRequest::encode() const {
  return private_data_of(
      {0, queue, static_cast<std::uint16_t>(entries), static_cast<std::uint16_t>(entries - 1), controller});
}

std::optional<QueueRequest::Refusal> QueueRequest::decode(Bytes bytes) {
  if (bytes.size() < sizeof(PrivateWords)) return Refusal::length;
  const auto words = load<PrivateWords>(bytes.data());
  if (words[0] != 0) return Refusal::format;
  *this = {.queue = words[1], .entries = words[3] + 1U, .controller = words[4]};
  if (entries < 2) return Refusal::send_size;
  return words[2] == 0 ? std::optional(Refusal::receive_size) : std::nullopt;
}

PrivateData QueueRequest::acceptance() const { return private_data_of({0, static_cast<std::uint16_t>(entries)}); }

PrivateData QueueRequest::rejection(Refusal why) {
  const std::array<std::uint8_t, 4> bytes{0, 0, static_cast<std::uint8_t>(why), 0};
  return Bytes(bytes);
}

std::string text_in_field(Bytes field) { return {field.begin(), std::ranges::find(field, 0)}; }

std::string parse_nqn(std::string_view text) {
  text = trim(text);
  if (!text.starts_with("nqn.") || text.size() > max_nqn_bytes || printable(text) != text)
    throw std::invalid_argument(
        fmt::format(R"(an NQN starts with "nqn." and has at most {} bytes, as in "nqn.2026-01.org.example:scratch")",
                    max_nqn_bytes));
  return std::string(text);
}

}  // namespace uroce::nvme

#include "alteration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/inspect/hex_frames.hpp>
#include <uroce/inspect/icrc_mistake.hpp>
#include <uroce/inspect/opcode_names.hpp>

namespace uroce::craft {
namespace {

using explain::Field;
using explain::FieldStyle;

constexpr std::size_t max_assignments = 256;

std::string field_name(std::string_view typed) {
  static const std::map<std::string_view, std::string_view> short_names{
      {"vlan", "vlan.id"}, {"immediate", "immdt.data"}, {"add", "swap_add"}, {"swap", "swap_add"}};
  const std::string name = inspect::snake_case(typed);
  const auto found = short_names.find(name);
  return found == short_names.end() ? name : std::string(found->second);
}

std::uint64_t number_for(const Field& field, std::string_view text) {
  if (field.key == "bth.opcode") return inspect::parse_opcode(text);
  const bool is_plain = text.find_first_not_of("0123456789") == std::string_view::npos;
  const bool has_unit = !is_plain && field.key.ends_with("length");
  const std::uint64_t number = has_unit ? parse_size(text) : parse_integer(text);
  if (field.bit_count < 64 && number >> field.bit_count != 0)
    throw std::invalid_argument(fmt::format("{} has {}, so give at most {}", field.key, counted(field.bit_count, "bit"),
                                            (std::uint64_t{1} << field.bit_count) - 1));
  return number;
}

std::vector<std::uint8_t> bytes_for(const Field& field, std::string_view text) {
  if (field.style == FieldStyle::bytes) return inspect::parse_hex_bytes(text);
  if (field.style == FieldStyle::mac) {
    const MacAddress mac = MacAddress::parse(text);
    return {mac.bytes.begin(), mac.bytes.end()};
  }
  const IpAddress address = IpAddress::parse(text);
  const Bytes bytes = field.bit_count == 32 ? address.on_wire() : Bytes(address.bytes);
  return {bytes.begin(), bytes.end()};
}

void store_field(MutableBytes frame, const Field& field, std::string_view text) {
  if (field.number) {
    explain::store_bits(frame, field.bit_offset, field.bit_count, number_for(field, text));
    return;
  }
  if (field.cut && field.style != FieldStyle::bytes) throw std::invalid_argument("the capture ends inside that field");
  const std::vector<std::uint8_t> bytes = bytes_for(field, text);
  const std::size_t room = field.bit_count / 8;
  if (bytes.size() > room)
    throw std::invalid_argument(
        fmt::format("{} has {}, and that is {}", field.key, counted(room, "byte"), bytes.size()));
  std::ranges::copy(bytes, &frame[field.first_byte()]);
}

const Field* field_with_key(std::span<const Field> fields, std::string_view key) {
  const auto found = std::ranges::find(fields, key, &Field::key);
  return found == fields.end() || found->cut ? nullptr : &*found;
}

/// A UDP checksum of 0 stands for none, and stays so.
void update_udp_checksum(MutableBytes frame, const Field& checksum, const wire::Packet& packet, std::size_t network) {
  if (checksum.number == 0U) return;
  std::uint8_t* stored = &frame[checksum.first_byte()];
  const std::size_t udp = checksum.first_byte() - 6;
  const Bytes datagram = frame.first(network + packet.covered.size() + wire::icrc_bytes).subspan(udp);
  const std::size_t address_bytes = packet.encapsulation == wire::Encapsulation::ipv4 ? 8 : 32;
  store_be16(stored, 0);
  const std::uint16_t sum = wire::finish_checksum(wire::sum_words(frame.subspan(udp - address_bytes, address_bytes)) +
                                                  wire::ip_protocol::udp + datagram.size() + wire::sum_words(datagram));
  store_be16(stored, sum == 0 ? 0xFFFF : sum);
}

std::uint32_t icrc_for(std::string_view text, Bytes covered, const wire::Packet& before, Bytes ethernet_header) {
  std::string choice = to_lower(text);
  std::ranges::replace(choice, '_', '-');
  if (choice == "keep") return before.icrc;
  if (choice == "right") return wire::compute_icrc(covered, before.encapsulation);
  if (choice == "wrong") return wire::compute_icrc(covered, before.encapsulation) ^ 1;
  for (const inspect::IcrcMistakeInfo& known : inspect::icrc_mistakes())
    if (choice == known.name)
      return inspect::icrc_with_mistake(covered, before.encapsulation, known.mistake, ethernet_header);
  if (choice.empty() || std::isdigit(static_cast<unsigned char>(choice.front())) == 0 ||
      parse_integer(choice) > UINT32_MAX)
    throw std::invalid_argument(
        fmt::format("icrc={}: give a 32-bit number, or one of {}", printable(text), joined(icrc_choices())));
  return wire::icrc_as_shown(parse_integer(choice));
}

std::string_view hint_for(std::string_view absent_field) {
  if (absent_field == "immdt.data") return " (immediate data needs a kind such as send-imm)";
  return absent_field.starts_with("vlan.") ? " (no tag is added to a captured frame)" : "";
}

}  // namespace

std::vector<std::string_view> icrc_choices() {
  std::vector<std::string_view> choices{"right", "wrong", "keep"};
  for (const inspect::IcrcMistakeInfo& known : inspect::icrc_mistakes()) choices.push_back(known.name);
  return choices;
}

std::vector<Assignment> Assignment::parse_all(const std::vector<std::string>& texts) {
  std::vector<Assignment> assignments;
  for (const std::string& list : texts) {
    for (const std::string_view text : split(list, ',')) {
      const std::size_t equals = text.find('=');
      if (equals == std::string_view::npos || equals == 0 || equals + 1 == text.size())
        throw std::invalid_argument(fmt::format("\"{}\" is not FIELD=VALUE, as psn=5 is", printable(text)));
      if (assignments.size() == max_assignments)
        throw std::invalid_argument(fmt::format("give at most {} fields", max_assignments));
      assignments.push_back({field_name(text.substr(0, equals)), std::string(trim(text.substr(equals + 1)))});
    }
  }
  return assignments;
}

bool Assignment::names(std::string_view key) const {
  if (name == "qp" && key == "bth.dest_qp") return true;
  return key == name || (key.ends_with(name) && key[key.size() - name.size() - 1] == '.');
}

std::vector<std::uint8_t> Alteration::apply(const inspect::Dissection& dissection) {
  std::vector<std::uint8_t> frame(dissection.captured().begin(), dissection.captured().end());
  if (assignments_.empty()) return frame;
  const std::vector<Field> fields = explain::fields_of(dissection);
  if (keys_.empty()) std::ranges::transform(fields, std::back_inserter(keys_), &Field::key);

  std::map<std::string_view, const Assignment*> set;
  for (std::size_t index = 0; index < assignments_.size(); ++index) {
    const Assignment& assignment = assignments_[index];
    const auto field = std::ranges::find_if(fields.rbegin(), fields.rend(),
                                            [&](const Field& one) { return assignment.names(one.key); });
    if (field == fields.rend() || (field->key == "icrc" && field->cut)) continue;
    used_[index] = true;
    set[field->key] = &assignment;
    try {
      if (field->key != "icrc") store_field(frame, *field, assignment.value);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{}={}: {}", assignment.name, printable(assignment.value.substr(0, 64)), error.what()));
    }
  }

  const auto follower = [&](std::string_view key) { return set.contains(key) ? nullptr : field_with_key(fields, key); };
  const std::size_t network =
      dissection.is_roce() ? dissection.packet().ethernet.payload.data() - dissection.frame().data() : 0;
  if (follower("ipv4.checksum") != nullptr && frame.size() >= network + wire::ipv4_bytes)
    wire::update_ipv4_checksum(&frame[network]);
  if (dissection.icrc() != inspect::IcrcVerdict::not_checked) {
    set_icrc(frame, dissection, set.contains("icrc") ? set["icrc"] : nullptr);
    if (const Field* checksum = follower("udp.checksum"))
      update_udp_checksum(frame, *checksum, dissection.packet(), network);
  }
  if (const Field* fcs = follower("fcs"))
    wire::store_icrc(&frame[fcs->first_byte()], wire::extend_icrc(0, Bytes(frame).first(fcs->first_byte())));
  return frame;
}

void Alteration::set_icrc(MutableBytes frame, const inspect::Dissection& before, const Assignment* wanted) {
  const wire::Packet& packet = before.packet();
  const std::size_t network = packet.covered.data() - before.frame().data();
  const Bytes covered = frame.subspan(network, packet.covered.size());
  const std::string choice = wanted == nullptr ? "right" : to_lower(wanted->value);
  const std::uint32_t icrc = icrc_for(choice, covered, packet, frame.first(network));
  wire::store_icrc(&frame[network + covered.size()], icrc);

  const bool is_mistake =
      std::isalpha(static_cast<unsigned char>(choice.front())) != 0 && choice != "right" && choice != "keep";
  if (!is_mistake) return;
  if (!icrc_has_differed_) icrc_has_differed_ = false;
  if (icrc != wire::compute_icrc(covered, packet.encapsulation)) icrc_has_differed_ = true;
}

void Alteration::require_all_used() const {
  for (std::size_t index = 0; index < assignments_.size(); ++index)
    if (!used_[index])
      throw std::invalid_argument(fmt::format("there is no field \"{}\" here{}; the fields are {}",
                                              printable(assignments_[index].name), hint_for(assignments_[index].name),
                                              keys_.empty() ? "none" : joined(keys_)));
  if (icrc_has_differed_ == false)
    throw std::invalid_argument(
        "that mistake gives the right ICRC in each of these packets, because none has the field that it concerns (a "
        "pad needs a size that is no multiple of 4, and a flow label needs -6); choose another");
}

}  // namespace uroce::craft

#include "rsocket_protocol.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace uroce::verbs::rsockets {
namespace {

// The top three bits of the immediate data. The rest is a length, a limit on messages, a slot or a control code.
enum class MessageType : std::uint8_t { data = 0, credit = 4, mapping = 6, control = 7 };
constexpr int type_shift = 29;
constexpr std::uint32_t disconnect_code = 0;
constexpr std::uint32_t shutdown_code = 2;

constexpr std::uint8_t stream_version = 1;
constexpr std::uint8_t big_endian_flag = 1;
constexpr std::uint8_t mappings_flag = 2;
constexpr bool is_big_endian = std::endian::native == std::endian::big;

/// So that the peer can read one piece while the next is copied.
constexpr std::uint64_t longest_write = 32 << 10;
constexpr std::uint32_t udp_tag = 0x55555555;

constexpr std::uint32_t message_of(MessageType type, std::uint32_t value) {
  return static_cast<std::uint32_t>(type) << type_shift | value;
}

/// Above 128, the low seven bits count in units of 256.
std::uint8_t encode_mappings(std::uint32_t count) { return count <= 128 ? count : 128 | count >> 8; }
std::uint32_t decode_mappings(std::uint8_t code) { return code <= 128 ? code : (code & 127U) << 8; }

void store_buffer(std::uint8_t* into, const RemoteBuffer& buffer) {
  store_be64(into, buffer.address);
  store_be32(into + 8, buffer.key);
  store_be32(into + 12, buffer.length);
}

RemoteBuffer load_buffer(const std::uint8_t* from) {
  return {load_be64(from), load_be32(from + 8), load_be32(from + 12)};
}

std::uint64_t address_of_byte(const std::uint8_t* byte) { return reinterpret_cast<std::uintptr_t>(byte); }

template <typename T>
Bytes object_bytes(const T& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

void store_source(const DatagramHeader& header, std::uint8_t* into) {
  std::ranges::copy(Bytes(header.source.bytes).last(header.is_v4 ? 4 : 16), into);
}

}  // namespace

IoCursor::IoCursor(std::span<const iovec> pieces) : piece_(pieces.data()) {
  for (const iovec& piece : pieces) size_ += piece.iov_len;
}

MutableBytes IoCursor::take(std::size_t most) {
  for (; offset_ == piece_->iov_len; offset_ = 0) ++piece_;
  const MutableBytes taken(static_cast<std::uint8_t*>(piece_->iov_base) + offset_,
                           std::min(most, piece_->iov_len - offset_));
  offset_ += taken.size();
  done_ += taken.size();
  return taken;
}

void IoCursor::copy_to(MutableBytes into) {
  while (!into.empty() && left() != 0) {
    const MutableBytes piece = take(into.size());
    std::memcpy(into.data(), piece.data(), piece.size());
    into = into.subspan(piece.size());
  }
}

void IoCursor::copy_from(Bytes from) {
  while (!from.empty() && left() != 0) {
    const MutableBytes piece = take(from.size());
    std::memcpy(piece.data(), from.data(), piece.size());
    from = from.subspan(piece.size());
  }
}

std::uint32_t expressible_mappings(std::uint32_t wanted) {
  return decode_mappings(encode_mappings(std::min(wanted, 127U << 8)));
}

Stream::Stream(const StreamSizes& sizes, std::function<void(const Write&)> post)
    : sizes_(sizes),
      post_(std::move(post)),
      send_buffer_(sizes.send_bytes),
      exposed_(sizes.receive_bytes + sizeof targets_ + sizes.mappings * sizeof(IoMapping)),
      mappings_(sizes.mappings) {}

Stream::Greeting Stream::greeting(std::uint32_t key) {
  key_ = key;
  Greeting bytes{stream_version, mappings_flag | (is_big_endian ? big_endian_flag : 0)};
  store_be16(&bytes[2], sizes_.receive_queue);
  bytes[7] = encode_mappings(sizes_.mappings);
  store_buffer(&bytes[8], {address_of_byte(table()), key, static_cast<std::uint32_t>(targets_.size())});
  store_buffer(&bytes[24], {address_of_byte(exposed_.data()), key, half()});
  return bytes;
}

bool Stream::on_greeting(Bytes greeting) {
  if (greeting.size() < sizeof(Greeting) || greeting[0] != stream_version) return false;
  swaps_bytes_ = ((greeting[1] & big_endian_flag) != 0) != is_big_endian;
  message_limit_ = load_be16(&greeting[2]);
  peer_mappings_ = (greeting[1] & mappings_flag) != 0 ? decode_mappings(greeting[7]) : 0;
  peer_table_ = load_buffer(&greeting[8]);
  targets_[0] = load_buffer(&greeting[24]);
  targets_given_ = 1;
  return peer_table_.length >= 2 && targets_[0].length != 0;
}

bool Stream::on_message(std::uint32_t immediate, std::uint32_t length) {
  const std::uint32_t value = immediate & ((1U << type_shift) - 1);
  switch (static_cast<MessageType>(immediate >> type_shift)) {
    case MessageType::data:
      if (value != length || length > offered_ - arrived_ || has_peer_finished_) return false;
      arrived_ += length;
      ++messages_received_;
      return true;
    case MessageType::credit:
      message_limit_ = value;
      return length == 0 || take_target();
    case MessageType::mapping:
      if (value >= mappings_.size()) return false;
      mappings_[value] = load<IoMapping>(table() + sizeof targets_ + value * sizeof(IoMapping));
      return true;
    case MessageType::control:
      has_peer_closed_ |= value == disconnect_code;
      has_peer_finished_ |= value == disconnect_code || value == shutdown_code;
      return true;
  }
  return false;
}

bool Stream::take_target() {
  if (targets_given_ - targets_filled_ == targets_.size()) return false;
  const std::size_t slot = targets_given_ % targets_.size();
  targets_[slot] = load<RemoteBuffer>(table() + slot * sizeof(RemoteBuffer));
  if (targets_[slot].length == 0) return false;
  ++targets_given_;
  return true;
}

void Stream::on_sent(std::uint32_t buffered_bytes) {
  --posted_;
  released_ += buffered_bytes;
}

void Stream::post(const Write& write) {
  ++posted_;
  post_(write);
}

RemoteBuffer Stream::in_peers_order(const RemoteBuffer& buffer) const {
  if (!swaps_bytes_) return buffer;
  return {__builtin_bswap64(buffer.address), __builtin_bswap32(buffer.key), __builtin_bswap32(buffer.length)};
}

void Stream::send_control() {
  if (has_peer_closed_) return;
  if (!has_closed_ && !has_peer_finished_) grant();
  for (; !announcements_.empty() && has_slot(); announcements_.pop_front()) {
    const auto& [slot, mapping] = announcements_.front();
    const IoMapping entry{swaps_bytes_ ? __builtin_bswap64(mapping.offset) : mapping.offset,
                          in_peers_order(mapping.buffer)};
    post({.data = object_bytes(entry),
          .address = peer_table_.address + peer_table_.length * sizeof(RemoteBuffer) + slot * sizeof entry,
          .key = peer_table_.key,
          .immediate = message_of(MessageType::mapping, slot)});
  }
  if (farewell_ && has_slot()) post({.immediate = std::exchange(farewell_, std::nullopt)});
}

/// Each credit message carries the limit on messages, and may carry a half of the buffer too.
void Stream::grant() {
  while (has_slot()) {
    const bool has_half = offered_ - read_ <= half();
    if (!has_half && messages_received_ - received_at_last_grant_ < sizes_.receive_queue / 2) return;
    received_at_last_grant_ = messages_received_;
    Write write{.immediate = message_of(MessageType::credit, (messages_received_ + sizes_.receive_queue) & 0xFFFF)};
    const RemoteBuffer entry =
        in_peers_order({address_of_byte(&exposed_[offered_ % sizes_.receive_bytes]), key_, half()});
    if (has_half) {
      write.data = object_bytes(entry);
      write.address = peer_table_.address + offered_ / half() % peer_table_.length * sizeof entry;
      write.key = peer_table_.key;
      offered_ += half();
    }
    post(write);
  }
}

bool Stream::can_post() const {
  // Mappings go first, since the peer may use one as soon as it has read what was sent after `riomap`.
  return posted_ + control_slots < sizes_.send_queue && buffered_ - released_ < sizes_.send_bytes &&
         announcements_.empty();
}

bool Stream::can_send() const {
  return can_post() && messages_sent_ != message_limit_ && targets_filled_ != targets_given_;
}

Bytes Stream::buffer_next(IoCursor& from, std::uint64_t most) {
  const MutableBytes to_end = send_buffer().subspan(buffered_ % sizes_.send_bytes);
  const MutableBytes piece = to_end.first(std::min<std::uint64_t>(
      {most, longest_write, from.left(), to_end.size(), sizes_.send_bytes - (buffered_ - released_)}));
  from.copy_to(piece);
  buffered_ += piece.size();
  return piece;
}

void Stream::send(IoCursor& from) {
  while (from.left() != 0 && can_send()) {
    RemoteBuffer& target = targets_[targets_filled_ % targets_.size()];
    const Bytes piece = buffer_next(from, target.length);
    post({piece, true, target.address, target.key, message_of(MessageType::data, piece.size())});
    ++messages_sent_;
    target.address += piece.size();
    target.length -= piece.size();
    if (target.length == 0) ++targets_filled_;
  }
}

void Stream::receive(IoCursor& into, bool peeks) {
  const std::size_t count = std::min(unread(), into.left());
  const Bytes ring = Bytes(exposed_).first(sizes_.receive_bytes);
  const Bytes to_end = ring.subspan(read_ % ring.size());
  into.copy_from(to_end.first(std::min(count, to_end.size())));
  if (count > to_end.size()) into.copy_from(ring.first(count - to_end.size()));
  if (!peeks) read_ += count;
}

bool Stream::write_mapped(IoCursor& from, std::uint64_t offset) {
  while (from.left() != 0 && can_post()) {
    const std::uint64_t next = offset + from.done();
    const auto found = std::ranges::find_if(mappings_, [&](const IoMapping& mapping) {
      return next >= mapping.offset && next - mapping.offset < mapping.buffer.length;
    });
    if (found == mappings_.end()) return false;
    const std::uint64_t skipped = next - found->offset;
    post({buffer_next(from, found->buffer.length - skipped), true, found->buffer.address + skipped, found->buffer.key});
  }
  return true;
}

/// An empty WRITE takes no receive, and the peer's device acknowledges it by itself.
void Stream::send_keepalive() {
  if (posted_ == 0) post({});
}

void Stream::finish(bool closes) {
  if (has_closed_) return;
  has_closed_ = closes;
  farewell_ = message_of(MessageType::control, closes ? disconnect_code : shutdown_code);
}

void DatagramHeader::store_for_udp(std::uint8_t* into) const {
  store_be32(into, udp_tag);
  into[4] = is_v4 ? 4 : 6;
  into[5] = static_cast<std::uint8_t>(has_data ? MessageType::data : MessageType::control);
  into[6] = udp_size();
  into[7] = 0;
  store_be32(into + 8, qp);
  store_source(*this, into + 12);
}

void DatagramHeader::store_for_qp(std::uint8_t* into) const {
  into[0] = is_v4 ? 4 : 6;
  into[1] = qp_size();
  store_be16(into + 2, source_port);
  store_be32(into + 4, 0);  // IPv6's flow label
  store_source(*this, into + (is_v4 ? 4 : 8));
}

std::optional<DatagramHeader> DatagramHeader::parse_from_udp(Bytes datagram) {
  if (datagram.size() < 16 || load_be32(datagram.data()) != udp_tag) return std::nullopt;
  DatagramHeader header{
      .is_v4 = datagram[4] == 4, .qp = load_be32(&datagram[8]) & 0xFFFFFF, .has_data = datagram[5] == 0};
  if ((!header.is_v4 && datagram[4] != 6) || datagram[6] != header.udp_size() || datagram.size() < header.udp_size())
    return std::nullopt;
  header.source = header.is_v4 ? IpAddress::load_v4(&datagram[12]) : IpAddress::load_v6(&datagram[12]);
  return header;
}

std::optional<DatagramHeader> DatagramHeader::parse_from_qp(Bytes datagram) {
  if (datagram.size() < 8) return std::nullopt;
  DatagramHeader header{.is_v4 = datagram[0] == 4, .source_port = load_be16(&datagram[2])};
  if ((!header.is_v4 && datagram[0] != 6) || datagram[1] != header.qp_size() || datagram.size() < header.qp_size())
    return std::nullopt;
  header.source = header.is_v4 ? IpAddress::load_v4(&datagram[4]) : IpAddress::load_v6(&datagram[8]);
  return header;
}

}  // namespace uroce::verbs::rsockets

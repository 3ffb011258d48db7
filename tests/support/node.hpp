#pragma once

#include <algorithm>
#include <vector>

#include <uroce/engine/engine.hpp>
#include <uroce/transport/xrc_domain.hpp>

namespace uroce::test {

using ByteVector = std::vector<std::uint8_t>;
using Qp = engine::ScheduledQp;

/// Bytes that do not repeat at any path MTU, so that a misplaced packet shows.
inline ByteVector pattern(std::size_t size, std::uint32_t seed = 1) {
  ByteVector bytes(size);
  for (std::uint8_t& byte : bytes) byte = (seed = seed * 1664525 + 1013904223) >> 24;
  return bytes;
}

/// A registered region between two guards, which no key covers.
class Region : Pinned {
 public:
  static constexpr Access every_access = Access::local_write | Access::window_bind | every_remote_access;

  Region(memory::KeyTable& keys, memory::DomainId domain, std::size_t size, Access access = every_access,
         const RegionOptions& options = {})
      : storage_(size + 2 * guard_bytes, guard_value),
        keys_(keys),
        grant_(&keys.add_region(domain, bytes(), access, options)),
        address_(grant_->address),
        key_(grant_->key) {}
  ~Region() { deregister(); }

  void deregister() {
    if (grant_ != nullptr) keys_.remove(*std::exchange(grant_, nullptr));
  }

  memory::KeyEntry& grant() { return *grant_; }
  std::uint32_t key() const { return key_; }
  Sge sge(std::uint64_t offset, std::uint32_t length) const { return {address_ + offset, length, key_}; }
  RemoteAddress remote(std::uint64_t offset = 0) const { return {address_ + offset, key_}; }

  MutableBytes bytes() { return MutableBytes(storage_).subspan(guard_bytes, storage_.size() - 2 * guard_bytes); }
  ByteVector read(std::size_t offset, std::size_t length) { return {&bytes()[offset], &bytes()[offset] + length}; }
  void write(std::size_t offset, const ByteVector& data) { std::ranges::copy(data, &bytes()[offset]); }
  std::uint64_t word(std::size_t offset) { return load<std::uint64_t>(&bytes()[offset]); }
  void set_word(std::size_t offset, std::uint64_t value) { store(&bytes()[offset], value); }

  bool guards_intact() const {
    return is_blank(Bytes(storage_).first(guard_bytes)) && is_blank(Bytes(storage_).last(guard_bytes));
  }
  /// Nothing has been written since it was made.
  bool untouched() const { return is_blank(storage_); }

 private:
  static constexpr std::size_t guard_bytes = 64;
  static constexpr std::uint8_t guard_value = 0xA5;

  static bool is_blank(Bytes bytes) {
    return bytes[0] == guard_value && std::memcmp(bytes.data(), &bytes[1], bytes.size() - 1) == 0;
  }

  ByteVector storage_;
  memory::KeyTable& keys_;
  memory::KeyEntry* grant_;
  std::uint64_t address_;
  std::uint32_t key_;
};

/// From host 1 to host 2, whose MACs are those of a simulated cable's ends.
inline Path ipv4_path() {
  return {.source_mac = {{2, 0, 0, 0, 0, 1}},
          .destination_mac = {{2, 0, 0, 0, 0, 2}},
          .source = IpAddress::parse("192.0.2.1"),
          .destination = IpAddress::parse("192.0.2.2")};
}

inline Path ipv6_path(RoceVersion version = RoceVersion::v2) {
  Path path = ipv4_path();
  path.source = IpAddress::parse("2001:db8::1");
  path.destination = IpAddress::parse("2001:db8::2");
  path.version = version;
  return path;
}

inline Path reversed(Path path) {
  std::swap(path.source_mac, path.destination_mac);
  std::swap(path.source, path.destination);
  return path;
}

inline constexpr std::uint32_t usual_qkey = 0x11111111;
inline constexpr QpCapacity usual_capacity{.send_sges = 4, .receive_sges = 4, .inline_bytes = 512};

inline QpAttributes usual_attributes() {
  return {.state = QpState::rts,
          .access = every_remote_access,
          .qkey = usual_qkey,
          .path_mtu = 1024,
          .max_dest_rd_atomic = 4,
          .max_rd_atomic = 4,
          .min_rnr_timer = 1,
          .timeout = 10,
          .retry_count = 7,
          .rnr_retry = infinite_rnr_retry,
          .path = ipv4_path()};
}

/// The change that takes a QP one step up to INIT, RTR or RTS.
inline QpChange step_to(QpState state, QpType type, const QpAttributes& wanted) {
  QpChange change{.state = state};
  if (state == QpState::init && type == QpType::ud) change.qkey = wanted.qkey;
  if (state == QpState::init && type != QpType::ud) change.access = wanted.access;
  if (state == QpState::rtr && type != QpType::ud) {
    change.path = wanted.path;
    change.path_mtu = wanted.path_mtu;
    change.dest_qp = wanted.dest_qp;
    change.receive_psn = wanted.receive_psn;
  }
  if (state == QpState::rtr && is_reliable(type)) {
    change.max_dest_rd_atomic = wanted.max_dest_rd_atomic;
    change.min_rnr_timer = wanted.min_rnr_timer;
  }
  if (state == QpState::rtr && type == QpType::rc) change.recovery = wanted.recovery;
  if (state == QpState::rts) {
    change.send_psn = wanted.send_psn;
    change.rate_limit = wanted.rate_limit;
  }
  if (state == QpState::rts && is_reliable(type)) {
    change.timeout = wanted.timeout;
    change.retry_count = wanted.retry_count;
    change.rnr_retry = wanted.rnr_retry;
    change.max_rd_atomic = wanted.max_rd_atomic;
    change.adaptive_retransmit = wanted.adaptive_retransmit;
  }
  return change;
}

/// An engine on one link, with a protection domain and a CQ.
struct Node {
  Node(Link& link, const Path& path, const EngineSettings& settings = {}, engine::Engine::ControlSink control = {})
      : engine(settings, seeded_entropy(path.source.bytes.back()), std::move(control)) {
    engine.add_link(link, {{{path.source}}, path.vlan});
  }

  transport::Environment& environment() { return engine.environment(); }
  memory::KeyTable& keys() { return environment().keys; }
  const Counters& counters() { return environment().counters; }

  Qp& create_qp(std::uint32_t number, QpType type = QpType::rc, const QpCapacity& capacity = usual_capacity,
                std::shared_ptr<transport::ReceiveQueue> srq = {}) {
    return engine.create_qp(
        {number, type, domain, cq, cq, std::move(srq), capacity, type == QpType::xrc_target ? xrc_domain : nullptr});
  }

  /// From RESET to `wanted.state`.
  void bring_up(Qp& qp, const QpAttributes& wanted) {
    for (const QpState state : {QpState::init, QpState::rtr, QpState::rts})
      if (state <= wanted.state) engine.modify_qp(qp, step_to(state, qp.type(), wanted));
  }

  std::vector<Completion> completions() const {
    std::vector<Completion> taken;
    for (Completion completion; cq->poll({&completion, 1}) == 1;) taken.push_back(completion);
    return taken;
  }

  engine::Engine engine;
  memory::DomainId domain = keys().new_domain();
  std::shared_ptr<transport::Cq> cq = std::make_shared<transport::Cq>(environment(), 1, 1024);
  std::shared_ptr<transport::XrcDomain> xrc_domain = std::make_shared<transport::XrcDomain>();
};

}  // namespace uroce::test

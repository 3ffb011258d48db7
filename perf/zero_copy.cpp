// What a packet costs the sending lcore when its payload is copied, and when it is chained. DPDK's null device frees
// what it is given and reads none of it, so this leaves out the NIC: its descriptors and its reads over PCIe.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <uroce/dpdk/dma_table.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/dpdk/shared_port.hpp>
#include <uroce/wire/frame_builder.hpp>

namespace uroce {
namespace {

constexpr std::size_t pairs = 21;
constexpr std::size_t bursts = 1000;

class NullPort final : public dpdk::SharedPort {
 public:
  NullPort()
      : SharedPort(std::make_unique<dpdk::Device>(dpdk::DeviceSettings{"net_null0"}), {}),
        table_(device(), dpdk::DmaTable::Mappings::shared) {
    device().configure({});
    device().start();
    identify({}, dpdk::max_link_mtu, true);
  }

 private:
  Status check(Time /*now*/) override { return {.up = true}; }
  dpdk::DmaTable* dma_table() override { return &table_; }

  dpdk::DmaTable table_;
};

class Sender {
 public:
  double nanoseconds_per_packet(Bytes source, std::uint32_t size, bool chained) {
    const Time start = runtime_.now();
    for (std::size_t i = 0; i < bursts; ++i) {
      FrameBurst burst(link_->reserve(start));
      if (chained) burst.enable_zero_copy(link_->zero_copy_list());
      while (burst.room() > 0) {
        if (offset_ + size > source.size()) offset_ = 0;
        add_packet(burst, source.subspan(offset_, size), chained);
        offset_ += size;
      }
      link_->send(burst.used(), start);
    }
    return static_cast<double>((runtime_.now() - start).count()) / (bursts * Link::max_burst);
  }

 private:
  void add_packet(FrameBurst& burst, Bytes payload, bool chained) const {
    const wire::Headers headers{.opcode = wire::op::write_middle};
    if (!chained) {
      burst.commit(builder_.build(burst.next(), headers, payload));
      return;
    }
    std::uint8_t* const header_end = builder_.begin(burst.next(), headers, payload.size());
    burst.add_zero_copy(payload, header_end);
    burst.commit(builder_.seal_around(burst.next(), header_end, payload));
  }

  dpdk::Runtime runtime_{{}};
  std::unique_ptr<Link> link_ = std::move(dpdk::SharedPort::make_links(std::make_shared<NullPort>()).front());
  wire::FrameBuilder builder_{
      {.source = IpAddress::parse("192.0.2.1"), .destination = IpAddress::parse("192.0.2.2")}, 2, 2};
  std::size_t offset_ = 0;
};

void compare(Sender& sender, Bytes source, std::uint32_t size) {
  std::vector<double> copied;
  std::vector<double> ratios;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    copied.push_back(sender.nanoseconds_per_packet(source, size, false));
    ratios.push_back(sender.nanoseconds_per_packet(source, size, true) / copied.back());
  }
  std::ranges::sort(copied);
  std::ranges::sort(ratios);
  fmt::print("{:>10}{:>9}{:>10.0f}{:>8.2f} ({:.2f} to {:.2f})\n", source.size() >> 10, size, copied[pairs / 2],
             ratios[pairs / 2], ratios[pairs / 4], ratios[pairs * 3 / 4]);
}

}  // namespace
}  // namespace uroce

int main() try {
  const std::vector<std::uint8_t> memory(256 << 20, 1);
  uroce::Sender sender;
  fmt::print("source KiB  payload   copy ns    chained/copy (quartiles)\n");
  for (const std::size_t source_bytes : {std::size_t{64} << 10, memory.size()})
    for (std::uint32_t size = 256; size <= uroce::wire::max_path_mtu; size *= 2)
      uroce::compare(sender, std::span(memory).first(source_bytes), size);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

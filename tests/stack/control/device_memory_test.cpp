// Regions in the memory of a device that is not coherent with the CPU.
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

/// The device and the CPU each have a copy. The CPU's holds rubbish outside an access.
struct IncoherentMemory : DeviceMemory {
  static constexpr std::uint8_t rubbish = 0xEE;

  MutableBytes bytes() const override { return on_cpu; }
  bool is_writable() const override { return writable; }
  bool begin_cpu_access(bool writes) override {
    EXPECT_FALSE(access.has_value());
    if (refuses) return false;
    ++accesses;
    access = writes;
    std::ranges::copy(on_device, on_cpu.begin());
    return true;
  }
  void end_cpu_access(bool writes) override {
    EXPECT_EQ(std::exchange(access, std::nullopt), writes);
    if (writes) on_device = on_cpu;
    std::ranges::fill(on_cpu, rubbish);
  }

  std::vector<std::uint8_t> on_device = std::vector<std::uint8_t>(1 << 16);
  mutable std::vector<std::uint8_t> on_cpu = std::vector<std::uint8_t>(1 << 16, rubbish);
  std::optional<bool> access;
  int accesses = 0;
  bool writable = true;
  bool refuses = false;
};

struct OnDevice : TwoHostsTest {
  OnDevice() {
    // No frame, such as an ACK, may leave during an access, and the application may see no completion.
    fate = [this](FrameBytes&) {
      EXPECT_FALSE(near->access || far->access);
      return 1;
    };
    server.node.step = client.node.step = [this](Time) {
      EXPECT_FALSE(near->access || far->access);
      return never;
    };
    for (std::size_t i = 0; i < near->on_device.size(); ++i) near->on_device[i] = i % 251;
  }

  Completion run(const SendRequest& request) {
    ends.client_qp.post_send(request);
    return client.cq.wait();
  }
  static std::vector<std::uint8_t> part(const IncoherentMemory& memory, std::size_t offset, std::size_t length) {
    return {&memory.on_device[offset], &memory.on_device[offset + length]};
  }

  std::shared_ptr<IncoherentMemory> near = std::make_shared<IncoherentMemory>();
  std::shared_ptr<IncoherentMemory> far = std::make_shared<IncoherentMemory>();
  MemoryRegion local{client.domain, near, 0, 1 << 16};
  MemoryRegion remote{server.domain, far, 4096, 60000, Access::full | Access::window_bind};
  Ends ends = connect();
};

TEST_F(OnDevice, WritesSendsAndReadsOfAnySizeReachTheDevice) {
  for (const std::size_t size : {1, 8, 100, 4096, 4097, 30000}) {
    std::ranges::fill(far->on_device, 0);
    run({.opcode = Opcode::write, .local = local.slice(3, size), .remote = remote.remote()});
    EXPECT_EQ(part(*far, 4096, size), part(*near, 3, size));

    ends.server_qp.post_receive({.local = remote.slice(30000, size)});
    run({.local = local.slice(7, size)});
    EXPECT_EQ(server.cq.wait().byte_length, size);
    EXPECT_EQ(part(*far, 34096, size), part(*near, 7, size));

    run({.opcode = Opcode::read, .local = local.slice(32768, size), .remote = remote.remote()});
    EXPECT_EQ(part(*near, 32768, size), part(*near, 3, size));
  }
}

TEST_F(OnDevice, ABurstOfShortWritesSharesOneAccess) {
  for (std::size_t i = 0; i < 16; ++i)
    ends.client_qp.post_send(
        {.opcode = Opcode::write, .local = local.slice(8 * i, 8), .remote = remote.remote() + 8 * i});
  for (std::size_t i = 0; i < 16; ++i) client.cq.wait();
  EXPECT_EQ(part(*far, 4096, 128), part(*near, 0, 128));
  EXPECT_EQ(near->accesses, 1);
}

TEST_F(OnDevice, AnAtomicSeesAndChangesTheDevicesValue) {
  store<std::uint64_t>(&far->on_device[4096], 40);
  // Behind a READ, the atomic runs only when its reply is built.
  ends.client_qp.post_send({.opcode = Opcode::read, .local = local.slice(64, 20000), .remote = remote.remote()});
  run({.opcode = Opcode::fetch_add, .local = local.slice(0, 8), .remote = remote.remote(), .operand = 1});
  client.cq.wait();
  run({.opcode = Opcode::fetch_add, .local = local.slice(8, 8), .remote = remote.remote(), .operand = 1});
  EXPECT_EQ(load<std::uint64_t>(near->on_device.data()), 40);
  EXPECT_EQ(load<std::uint64_t>(&near->on_device[8]), 41);
  EXPECT_EQ(load<std::uint64_t>(&far->on_device[4096]), 42);
}

TEST_F(OnDevice, AMessageIsGatheredFromSeveralDevices) {
  const auto other = std::make_shared<IncoherentMemory>();
  other->on_device[0] = 'x';
  const MemoryRegion second(client.domain, other, 0, 1);
  ends = {client.make_qp({.capacity = {.send_sges = 3}}), server.make_qp()};
  join(ends);
  const std::array pieces{local.slice('a', 2), second.whole(), client.put("y")};
  run({.opcode = Opcode::write, .local = std::span<const Sge>(pieces), .remote = remote.remote()});
  EXPECT_EQ(text_of(part(*far, 4096, 8)), "abxy");
}

TEST_F(OnDevice, AWindowReachesTheDeviceToo) {
  const MemoryWindow window(server.domain, WindowType::type2);
  const WindowBinding binding = window.binding(remote.slice(16, 64), Access::remote_write);
  ends.server_qp.post_send({.opcode = Opcode::bind_window, .binding = &binding});
  server.cq.wait();
  run({.opcode = Opcode::write, .local = client.put("window"), .remote = {4096 + 16, window.rkey()}});
  EXPECT_EQ(text_of(part(*far, 4096 + 16, 8)), "window");
}

TEST_F(OnDevice, OtherRegionsBeginNoAccess) {
  run({.opcode = Opcode::write, .local = client.put("plain"), .remote = server.memory.remote()});
  EXPECT_EQ(near->accesses + far->accesses, 0);
}

TEST_F(OnDevice, AnAccessThatCannotBeginFailsTheRequest) {
  far->refuses = true;
  ends.client_qp.post_send({.opcode = Opcode::write, .local = local.slice(0, 8), .remote = remote.remote()});
  lan.run_for(1ms);
  std::array<Completion, 1> completions;
  ASSERT_EQ(client.cq.poll(completions), 1);
  EXPECT_EQ(completions[0].status, Status::remote_access_error);
  EXPECT_THAT(far->on_cpu, testing::Each(IncoherentMemory::rubbish));
}

TEST_F(OnDevice, RefusesARangeOrARightThatTheMemoryLacks) {
  EXPECT_THAT([&] { MemoryRegion(client.domain, near, 1, 1 << 16); }, is_misuse("the length in the device memory"));
  EXPECT_THAT([&] { MemoryRegion(client.domain, near, 1 << 16, 1); }, is_misuse("the offset in the device memory"));
  EXPECT_THAT([&] { MemoryRegion(client.domain, 64, Access::none, {.device_memory = near}); }, is_misuse("within"));
  near->writable = false;
  EXPECT_THAT([&] { MemoryRegion(client.domain, near, 0, 8); }, is_misuse("read-only"));
  EXPECT_EQ(MemoryRegion(client.domain, near, 8, 8, Access::remote_read).address(), 8);
}

}  // namespace
}  // namespace uroce::test

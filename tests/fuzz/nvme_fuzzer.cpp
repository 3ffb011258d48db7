// An NVMe target, facing a host that sends any capsules; and an initiator, facing a target that answers anything.
#include <uroce/nvme/controller_setup.hpp>

#include "choices.hpp"
#include "fuzzer.hpp"
#include "support/nvme_host.hpp"

namespace uroce::fuzz {
namespace {

using test::ModelHost;

/// Nearly right, so that it gets past the first checks.
nvme::Command choose_command(Choices& choices, bool is_admin) {
  nvme::Command command;
  std::uint32_t length = 0;
  if (is_admin) {
    command.opcode = choices.pick<std::uint8_t>({2, 6, 8, 9, 0x0A, 0x0C, 0x18, 0x7F});
    command.nsid = choices.pick<std::uint32_t>({0, 1, 2, 4, 1024, nvme::all_namespaces});
    command.dwords[0] = choices.pick<std::uint32_t>({0, 1, 2, 3, 4, 7, 0x0B, 0x0F, 0x70});
    if (command.opcode == 2) command.dwords[0] |= choices.pick<std::uint32_t>({3, 127, 1023, 4095}) << 16;
    command.dwords[1] = choices.pick<std::uint32_t>({0, 8, 0x14, 0x1C, 0x100});
    command.dwords[2] = choices.pick<std::uint32_t>({0, 512, 1024, 0x460001, 0x464001});
    length = nvme::Controller::data_length(command);
  } else {
    const auto opcode = static_cast<nvme::IoOpcode>(choices.pick({0, 1, 2, 8, 9}));
    const auto nsid = choices.pick<std::uint32_t>({1, 2, 3, 4, nvme::all_namespaces});
    const std::uint64_t first = choices.flag() ? choices.near(1000) : choices.byte();
    const std::uint32_t blocks = choices.pick({1, 8, 9, 256, 257});
    command = nvme::Command::io(opcode, nsid, first, blocks);
    length = blocks * 512;
    if (opcode == nvme::IoOpcode::dataset_management) command.dwords = {choices.below(3), 4};
  }
  command.sgl =
      choices.flag() ? nvme::Sgl::in_capsule(choices.near(0), length) : nvme::Sgl::keyed(ModelHost::buffer, length);
  return command;
}

void send_capsule(Choices& choices, ModelHost& host, bool is_admin) {
  std::vector<std::uint8_t> capsule(sizeof(nvme::Command) + 4096);
  store(capsule.data(), choose_command(choices, is_admin));
  while (choices.rarely()) {
    const std::size_t at = choices.below(128);
    capsule[at] = choices.byte();
  }
  for (std::size_t range = 0; range < 2; ++range)
    store(&host.memory[16 * range], nvme::BlockRange{0, choices.byte(), choices.near(500)});
  host.send_bytes(Bytes(capsule).first(choices.pick<std::size_t>({64, 64 + 512, 64 + 4096, 10, 0})));
}

void check_target(Choices choices) {
  test::ModelController rig;
  const nvme::Namespaces all = rig.model.subsystem.namespaces;
  for (Time now{}; !choices.exhausted();) {
    const bool is_admin = choices.below(3) == 0;
    ModelHost& host = is_admin ? rig.admin : rig.io;
    const std::uint32_t action = choices.below(16);
    if (action < 10) send_capsule(choices, host, is_admin);
    if (action >= 10 && action < 13 && !rig.model.started.empty())
      rig.end_disk_request(choices.rarely() ? nvme::StatusCode::write_fault : nvme::StatusCode::success);
    if (action == 13) host.acknowledges = choices.flag();
    if (action == 14) host.queue.on_tick(now += std::chrono::seconds(1));
    if (action == 15) {
      rig.model.subsystem.namespaces.clear();
      std::ranges::copy_if(all, std::back_inserter(rig.model.subsystem.namespaces),
                           [&](auto&) { return !choices.flag(); });
      rig.reload();
    }
    host.run();
    for (const nvme::DiskRequest* request : rig.model.started)
      require(request->offset + request->length <= request->space->size(), "a request lies within its namespace");
  }
  require(std::memcmp(rig.model.read_only_memory.data(), test::ModelTarget().read_only_memory.data(), 512 << 10) == 0,
          "a read-only namespace never changes");
}

void check_initiator(Choices choices) try {
  std::vector<std::uint8_t> page(nvme::page_bytes);
  nvme::ControllerSetup setup({.subsystem = std::string(choices.flag() ? nvme::discovery_nqn : test::test_nqn)}, page,
                              {});
  for (std::optional<nvme::Command> command = setup.connect(0); command;) {
    if (choices.exhausted()) return;
    while (!choices.exhausted() && choices.flag()) {
      const std::size_t at = choices.pick<std::size_t>({0, 8, 26, 77, 128, 1024, 1280, 4088}) + choices.below(8);
      page[at] = choices.byte();
    }
    command = setup.next({.result = choices.near(1), .status = choices.rarely() ? choices.byte() : std::uint8_t{0}});
  }
  const nvme::ControllerSetup::Findings& found = setup.findings();
  require(found.blocks == 0 || (found.block_size <= nvme::largest_block && found.block_size <= found.largest_transfer),
          "a command can move a block");
} catch (const std::runtime_error& error) {
  require(*error.what() != '\0', "a refusal says why");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::nvme::QueueRequest().decode({data, size});
  uroce::fuzz::check_target(uroce::fuzz::Choices({data, size}));
  uroce::fuzz::check_initiator(uroce::fuzz::Choices({data, size}));
  return 0;
}

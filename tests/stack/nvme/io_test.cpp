#include <gmock/gmock.h>

#include "support/nvme_host.hpp"

namespace uroce::test {
namespace {

using nvme::Command;
using nvme::IoOpcode;
using nvme::Sgl;
using nvme::StatusCode;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using DiskKind = nvme::DiskRequest::Kind;

struct NvmeIo : testing::Test, ModelController {
  static Command with_data(Command command, std::uint32_t length) {
    command.sgl = Sgl::keyed(ModelHost::buffer, length);
    return command;
  }

  Command deallocation(std::uint32_t nsid, std::initializer_list<nvme::BlockRange> ranges) {
    std::memcpy(io.memory.data(), ranges.begin(), ranges.size() * sizeof(nvme::BlockRange));
    return with_data({.opcode = 9, .nsid = nsid, .dwords = {static_cast<std::uint32_t>(ranges.size() - 1), 4}}, 4096);
  }

  void expect_untouched() {
    EXPECT_EQ(std::ranges::count(model.memory, 1) + std::ranges::count(model.read_only_memory, 3), 2 * 512 * 1024);
    EXPECT_THAT(model.started, IsEmpty());
  }
};

TEST_F(NvmeIo, WritesAndReadsMemoryInPlace) {
  Command write = Command::io(IoOpcode::write, 1, 1022, 2);
  write.id = 0xBEEF;
  const nvme::Response response = io.ask(write, 1024);
  EXPECT_EQ(std::tuple(response.status, response.id, response.queue, response.head), std::tuple(0, 0xBEEF, 1, 2));
  EXPECT_THAT(Bytes(model.memory).last(1024), Each(9));
  EXPECT_EQ(io.ask(Command::io(IoOpcode::read, 1, 1021, 2), 1024).status, 0);
  EXPECT_EQ(std::tuple(io.memory[511], io.memory[512]), std::tuple(1, 9));
}

TEST_F(NvmeIo, TakesDataFromTheCapsuleAtItsOffset) {
  std::vector<std::uint8_t> carried(16 + 512, 5);
  std::fill_n(carried.begin(), 16, 6);
  Command write = Command::io(IoOpcode::write, 1, 1, 1);
  write.sgl = Sgl::in_capsule(16, 512);
  EXPECT_EQ(io.ask(write, 0, carried).status, 0);
  EXPECT_THAT(Bytes(model.memory).subspan(512, 512), Each(5));
}

TEST_F(NvmeIo, InvalidatesAKeyOnlyWhenAskedTo) {
  Command read = with_data(Command::io(IoOpcode::read, 1, 0, 1), 512);
  io.send(read);
  read.sgl.rest |= std::uint64_t{0x0F} << 56;
  io.send(read);
  EXPECT_THAT(io.invalidated, ElementsAre(ModelHost::buffer.rkey));
}

TEST_F(NvmeIo, GivesEachBadCommandItsStatusAndTouchesNothing) {
  const auto write = [](std::uint32_t nsid, std::uint64_t block, std::uint32_t blocks, Sgl sgl) {
    Command command = Command::io(IoOpcode::write, nsid, block, blocks);
    command.sgl = sgl;
    return command;
  };
  const Sgl block = Sgl::keyed(ModelHost::buffer, 512);
  Command fused = write(1, 0, 1, block);
  fused.flags |= 1;
  Command read_into_capsule = Command::io(IoOpcode::read, 1, 0, 1);
  read_into_capsule.sgl = Sgl::in_capsule(0, 512);
  const std::vector<std::pair<Command, StatusCode>> cases{
      {{.opcode = 0x55, .nsid = 1}, StatusCode::invalid_opcode},
      {Command::fabrics(nvme::FabricsType::property_get, {0, 8}), StatusCode::invalid_opcode},
      {Command::fabrics(nvme::FabricsType::connect, {}), StatusCode::sequence_error},
      {fused, StatusCode::invalid_field},
      {write(1, 0, 257, Sgl::keyed(ModelHost::buffer, 257 * 512)), StatusCode::invalid_field},
      {write(0, 0, 1, block), StatusCode::invalid_namespace},
      {write(4, 0, 1, block), StatusCode::invalid_namespace},
      {write(nvme::all_namespaces, 0, 1, block), StatusCode::invalid_namespace},
      {write(3, 0, 1, block), StatusCode::write_protected},
      {Command::io(IoOpcode::write_zeroes, 3, 0, 1), StatusCode::write_protected},
      {write(1, 1024, 1, block), StatusCode::out_of_range},
      {write(2, UINT64_MAX, 1, block), StatusCode::out_of_range},
      {Command::io(IoOpcode::write_zeroes, 1, 1023, 2), StatusCode::out_of_range},
      {deallocation(1, {{0, 1, 0}, {0, 2, 1023}}), StatusCode::out_of_range},
      {write(1, 0, 2, block), StatusCode::invalid_sgl_length},
      {write(1, 0, 1, Sgl::keyed(ModelHost::buffer, 513)), StatusCode::invalid_sgl_length},
      {write(1, 0, 1, Sgl::in_capsule(4, 512)), StatusCode::invalid_sgl_length},
      {write(1, 0, 1, Sgl::in_capsule(UINT64_MAX - 100, 512)), StatusCode::invalid_sgl_offset},
      {write(1, 0, 1, Sgl{0, 512}), StatusCode::invalid_sgl_type},
      {read_into_capsule, StatusCode::invalid_sgl_type},
  };
  const std::vector<std::uint8_t> carried(512, 7);
  for (std::size_t index = 0; const auto& [command, status] : cases) {
    const nvme::Response response = io.ask(command, 0, carried);
    EXPECT_EQ(response.code(), status) << index++;
    EXPECT_NE(response.status & nvme::Response::do_not_retry, 0);
  }
  io.send_bytes(std::array<std::uint8_t, 4>{1, 0x40, 0x34, 0x12});
  EXPECT_EQ(std::tuple(io.responses.back().id, io.responses.back().code()),
            std::tuple(0x1234, StatusCode::invalid_field));
  expect_untouched();
}

TEST_F(NvmeIo, AnswersFlushAndFuaOnlyWhenTheDiskHas) {
  Command write = with_data(Command::io(IoOpcode::write, 2, 0, 1), 512);
  write.dwords[2] |= Command::force_unit_access;
  io.responses.clear();
  io.send(write);
  io.send({.opcode = 0, .nsid = 2});
  io.send({.opcode = 0, .nsid = nvme::all_namespaces});
  ASSERT_THAT(model.started, SizeIs(3));
  EXPECT_TRUE(model.started[0]->is_durable);
  EXPECT_EQ(std::tuple(model.started[1]->kind, model.started[2]->kind), std::tuple(DiskKind::flush, DiskKind::flush));
  for (std::size_t ended = 0; ended < 3; ++ended) {
    EXPECT_THAT(io.responses, SizeIs(ended));
    end_disk_request();
  }
  EXPECT_THAT(io.responses, SizeIs(3));
}

TEST_F(NvmeIo, TellsTheDiskOnceOfARequestThatStallsEvenIfTheHostHasLeft) {
  io.send({.opcode = 0, .nsid = 2});
  io.queue.close();
  for (int second = 1; second <= 300; ++second) {
    io.queue.on_tick(std::chrono::seconds(second));
    ASSERT_EQ(model.stalls, second < 30 ? 0 : 1);
  }
}

TEST_F(NvmeIo, SendsNoDataAfterAFailedRead) {
  io.send(with_data(Command::io(IoOpcode::read, 2, 0, 1), 512));
  end_disk_request(StatusCode::read_error);
  EXPECT_EQ(io.responses.back().code(), StatusCode::read_error);
  EXPECT_EQ(io.memory[0], 9);
}

TEST_F(NvmeIo, ZeroesAndDeallocatesExactlyTheirBlocks) {
  EXPECT_EQ(io.ask(Command::io(IoOpcode::write_zeroes, 1, 1, 1000)).status, 0);
  EXPECT_EQ(io.ask(deallocation(1, {{0, 2, 1010}, {0, 0, 0}, {0, 1, 1023}})).status, 0);
  EXPECT_EQ(std::ranges::count(model.memory, 0), 1003 * 512);
  EXPECT_EQ(std::tuple(model.memory[511], model.memory[512], model.memory.back()), std::tuple(1, 0, 0));
}

TEST_F(NvmeIo, HoldsALargeCommandUntilABufferHasBeenAcknowledged) {
  io.acknowledges = false;
  for (int count = 0; count < 3; ++count) io.send(with_data(Command::io(IoOpcode::read, 2, 0, 16), 8192));
  end_disk_request();
  end_disk_request();
  EXPECT_THAT(model.started, IsEmpty());  // the first two may still have to be sent again
  io.acknowledges = true;
  io.run();
  EXPECT_THAT(model.started, SizeIs(1));
}

TEST_F(NvmeIo, FinishesTheCommandsOfARemovedNamespace) {
  const std::weak_ptr<const nvme::Namespace> removed = model.subsystem.namespaces[1];
  io.send(with_data(Command::io(IoOpcode::read, 2, 0, 1), 512));
  std::erase(model.subsystem.namespaces, removed.lock());
  reload();
  ASSERT_FALSE(removed.expired());
  end_disk_request();
  EXPECT_EQ(std::tuple(io.responses.back().status, io.memory[0]), std::tuple(0, 2));
  model.table.release_removed();
  EXPECT_TRUE(removed.expired());
  EXPECT_EQ(io.ask(Command::io(IoOpcode::read, 2, 0, 1), 512).code(), StatusCode::invalid_namespace);
  EXPECT_EQ(io.ask(Command::io(IoOpcode::read, 3, 0, 1), 512).status, 0);
}

}  // namespace
}  // namespace uroce::test

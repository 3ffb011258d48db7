// usage: write_frames FILE
// Writes a capture of every opcode on every kind of path, with the field values that test_wire.py expects.
#include <uroce/pcap/capture_writer.hpp>
#include <uroce/wire/frame.hpp>

#include "support/paths.hpp"

namespace uroce::test {
namespace {

wire::Headers headers_for(std::uint8_t opcode) {
  return {.opcode = opcode,
          .solicited = true,
          .ack_request = true,
          .pkey = 0x8001,
          .dest_qp = 0x123456,
          .psn = Psn(0xABCDEF),
          .address = 0x0102030405060708,
          .rkey = 0x11121314,
          .length = 0x21222324,
          .operand = 0x3132333435363738,
          .compare = 0x4142434445464748,
          .immediate = 0x51525354,
          .msn = 0x616263,
          .qkey = 0x71727374,
          .source_qp = 0x818283,
          .syndrome = wire::Syndrome::ack(5),
          .flush = wire::flush_whole_region | wire::flush_persistent};
}

void write_path(CaptureWriter& capture, const Path& path) {
  for (unsigned opcode = 0; opcode < wire::opcode_table.size(); ++opcode) {
    const wire::OpcodeInfo& info = wire::opcode_table[opcode];
    if (info.operation == wire::Operation::unknown || opcode == wire::op::cnp) continue;
    for (const std::size_t size : {0, 1, 2, 3, 4, 5, 6, 7, 1023, 1024, 1025, 4095, 4096})
      if (info.has_payload || size == 0)
        capture.write(wire::make_frame(path, headers_for(opcode), counting_bytes(size)), {});
  }
  Buffer cnp(max_frame_bytes);
  cnp.resize(wire::build_cnp(cnp.data(), path, 0x123456));
  capture.write(cnp, {});
}

}  // namespace
}  // namespace uroce::test

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  uroce::CaptureWriter capture(argv[1]);
  for (const uroce::Path& path : uroce::test::every_path()) uroce::test::write_path(capture, path);
  capture.flush();
}

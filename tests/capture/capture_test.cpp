#include <filesystem>
#include <set>

#include <uroce/inspect/capture_reader.hpp>
#include <uroce/pcap/capture_writer.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/frame.hpp>

#include "support/frames.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;

std::vector<Buffer> frames_of(const std::filesystem::path& path) {
  std::vector<Buffer> frames;
  inspect::CaptureReader reader(path);
  while (const auto frame = reader.next()) frames.push_back(copy_of(frame->bytes));
  return frames;
}

std::vector<Buffer> every_softroce_frame() {
  std::vector<Buffer> frames;
  for (const auto& file : std::filesystem::directory_iterator(UROCE_FIXTURES "/softroce"))
    if (file.path().extension() == ".pcap") std::ranges::move(frames_of(file), std::back_inserter(frames));
  return frames;
}

wire::CmMessage cm_message_in(const std::string& fixture, std::size_t index) {
  const auto message = wire::parse_cm(parsed(frames_of(UROCE_FIXTURES "/softroce/" + fixture).at(index)).payload);
  if (!message) throw std::runtime_error("not a CM message");
  return *message;
}

Buffer transport_bytes(const wire::Packet& packet) {
  return copy_of(packet.covered.subspan(wire::bth_offset(packet.encapsulation)));
}

TEST(SoftRoce, EveryFrameHasAGoodIcrcAndRebuildsToTheSameTransportBytes) {
  const std::vector<Buffer> frames = every_softroce_frame();
  ASSERT_EQ(frames.size(), 214U);
  for (const Buffer& frame : frames) {
    EXPECT_TRUE(icrc_ok(frame));
    const wire::Packet packet = parsed(frame);
    const Buffer rebuilt = wire::make_frame(packet.return_path(0), packet.headers, packet.payload);
    EXPECT_EQ(transport_bytes(parsed(rebuilt)), transport_bytes(packet));
  }
}

TEST(SoftRoce, CmMessagesEncodeToTheSameBytes) {
  std::set<wire::CmKind> kinds;
  for (const Buffer& frame : every_softroce_frame()) {
    const wire::Packet packet = parsed(frame);
    const auto message = wire::parse_cm(packet.payload);
    ASSERT_EQ(message.has_value(), packet.headers.dest_qp == wire::cm_qp);
    if (!message) continue;
    kinds.insert(message->kind);
    EXPECT_EQ(copy_of(wire::encode_cm(*message)), copy_of(packet.payload)) << name_of(message->kind);
  }
  EXPECT_EQ(kinds.size(), 8U);  // all but MRA
}

TEST(SoftRoce, ARequestAndItsReplyNameWhatTheDataThenUses) {
  const wire::CmMessage request = cm_message_in("cm_rping.pcap", 0);
  const wire::CmMessage reply = cm_message_in("cm_rping.pcap", 1);
  const std::vector<Buffer> frames = frames_of(UROCE_FIXTURES "/softroce/cm_rping.pcap");
  const wire::Headers from_client = parsed(frames[3]).headers;
  const wire::Headers from_server = parsed(frames[5]).headers;
  EXPECT_EQ(request.service_id, wire::service_id(PortSpace::tcp, 7174));
  EXPECT_EQ(reply.remote_id, request.local_id);
  EXPECT_EQ(std::pair(from_client.dest_qp, from_client.psn.value()), std::pair(reply.qp, reply.psn));
  EXPECT_EQ(std::pair(from_server.dest_qp, from_server.psn.value()), std::pair(request.qp, request.psn));
}

TEST(SoftRoce, TheIpHeaderOfARequestEncodesToTheSameBytes) {
  for (const char* fixture : {"cm_rping.pcap", "cm_rping_ipv6.pcap"}) {
    const wire::CmMessage request = cm_message_in(fixture, 0);
    const Bytes data = request.private_data.bytes();
    const auto header = wire::CmIpHeader::parse(data).value_or(wire::CmIpHeader{});
    EXPECT_EQ(header.source, request.sender_gid);
    EXPECT_EQ(header.destination, request.receiver_gid);
    EXPECT_EQ(copy_of(header.followed_by(data.subspan(wire::CmIpHeader::size)).bytes()), copy_of(data));
  }
}

TEST(SoftRoce, PicksTheSameSourcePortForAPairOfQps) {
  const std::vector<Buffer> frames = frames_of(UROCE_FIXTURES "/softroce/rc_write.pcap");
  const wire::Packet write = parsed(frames[0]);
  const wire::Packet ack = parsed(frames[3]);
  EXPECT_EQ(wire::udp_source_port(wire::flow_label_for(ack.headers.dest_qp, write.headers.dest_qp)),
            write.udp_source_port);
}

TEST(Capture, KeepsFramesAndNanoseconds) {
  const std::string path = testing::TempDir() + "uroce-capture-" + std::to_string(getpid());
  const std::vector<Buffer> frames{counting_bytes(60), counting_bytes(max_frame_bytes)};
  CaptureWriter writer(path, 1'700'000'000s);
  for (const Buffer& frame : frames) writer.write(frame, 1'000'000'001ns);
  writer.flush();
  EXPECT_EQ(frames_of(path), frames);
  EXPECT_EQ(inspect::CaptureReader(path).next().value_or(inspect::CapturedFrame{}).time, 1'700'000'001s + 1ns);
  std::filesystem::remove(path);
}

TEST(Capture, SaysWhyItCannotBeWritten) {
  EXPECT_THAT([] { return CaptureWriter("/no/such/folder/x.pcap"); }, refuses("/no/such/folder/x.pcap: No such file"));
  EXPECT_THAT([] { return CaptureWriter("-"); }, refuses("give the capture a file name"));
  for (const int count : {1, 100}) {  // within stdio's buffer, and beyond it
    CaptureWriter full("/dev/full");
    for (int i = 0; i < count; ++i) full.write(counting_bytes(1000), {});
    EXPECT_THAT([&] { full.flush(); }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("No space left")));
  }
}

}  // namespace
}  // namespace uroce::test

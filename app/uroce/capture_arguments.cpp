#include "capture_arguments.hpp"

#include <uroce/base/joined.hpp>
#include <uroce/settings/parsers.hpp>

#include "output.hpp"

namespace uroce::cli {

Positional capture_positional() {
  return {.name = "FILE",
          .help = "A capture (pcap, pcapng, ERF, ...), or - for standard input. With --hex: text, -, or the hex itself",
          .file = FileUse::input("the capture")};
}

std::vector<Option> capture_options() {
  return {{"--hex", "", "The input is hex, as Wireshark, tcpdump or xxd print it, from the Ethernet or IP header on"},
          {"--port", "PORT", "Read this UDP port as RoCE too. Without it, a port counts from its first right ICRC"}};
}

inspect::CaptureReader open_capture(const Arguments& arguments, const std::string& key) {
  const std::uint16_t port = arguments.parsed("--port", settings::integer(1, UINT16_MAX)).value_or(wire::roce_udp_port);
  return inspect::CaptureReader(arguments.text(key, "-"), {.udp_port = port, .hex = arguments.has("--hex")});
}

void print_capture_notes(const inspect::CaptureReader& reader) {
  flush_output();
  for (const std::string& note : reader.notes()) print_note(note);
  if (!reader.warning().empty()) print_note("warning: " + reader.warning());
}

void print_no_roce(std::uint64_t frames) {
  print_note("no RoCE (UDP port 4791 or EtherType 0x8915) in the capture's " + counted(frames, "frame"));
}

std::vector<Option> filter_options() {
  return {{"--qp", "QP,...", "Only frames for these QPs, and datagrams from them", true},
          {"--opcode", "OPCODE,...", "Only these: a number, or a name such as write, rc-send-last, nak, cm, req or pfc",
           true},
          {"--address", "ADDRESS,...", "Only frames from or to these IP addresses, subnets or MAC addresses", true}};
}

inspect::FrameFilter filter_from(const Arguments& arguments) {
  inspect::FrameFilter filter;
  const auto add = [&](const std::string& key, void (inspect::FrameFilter::*add_list)(std::string_view)) {
    arguments.parsed(key, [&](std::string_view) {
      (filter.*add_list)(joined(arguments.all(key), ","));
      return true;
    });
  };
  add("--qp", &inspect::FrameFilter::add_qps);
  add("--opcode", &inspect::FrameFilter::add_opcodes);
  add("--address", &inspect::FrameFilter::add_addresses);
  return filter;
}

}  // namespace uroce::cli

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/source_file.hpp>
#include <uroce/craft/capture_editor.hpp>
#include <uroce/craft/frame_writer.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/settings/parsers.hpp>

#include "capture_arguments.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

using craft::CaptureEditor;

constexpr std::array<std::pair<const char*, void (CaptureEditor::*)(std::string_view)>, 5> edit_options{{
    {"--alter", &CaptureEditor::alter},
    {"--snap", &CaptureEditor::snap},
    {"--duplicate", &CaptureEditor::duplicate},
    {"--drop", &CaptureEditor::drop},
    {"--reorder", &CaptureEditor::reorder},
}};

craft::OutputOptions output_in(const Arguments& arguments) {
  using Format = craft::OutputOptions::Format;
  const auto format = arguments.parsed("--format", settings::choice({"hex", "readmemh"}));
  craft::OutputOptions options{.format = format == 1U ? Format::readmemh : Format::hex,
                               .word_bytes = arguments.parsed("--word-bytes", settings::integer(1, 256)).value_or(1),
                               .low_byte_first = arguments.has("--low-byte-first"),
                               .adds_fcs = arguments.has("--fcs"),
                               .is_json = arguments.json()};
  if (options.format != Format::readmemh && (arguments.has("--word-bytes") || options.low_byte_first))
    throw std::invalid_argument("--word-bytes and --low-byte-first shape a memory; add --format readmemh");
  if (arguments.has("--capture")) options.capture = arguments.text("--capture");
  if (options.capture && !format) options.format = Format::none;
  return options;
}

std::vector<std::uint8_t> payload_in_file(std::string_view path) {
  std::optional<std::vector<std::uint8_t>> bytes = SourceFile(path).read_all(craft::max_message_bytes);
  if (!bytes) throw std::invalid_argument("a message can have up to " + format_size(craft::max_message_bytes));
  return std::move(*bytes);
}

craft::MessagePlan message_in(const Arguments& arguments) {
  if (arguments.has("--payload") && arguments.has("--payload-file"))
    throw std::invalid_argument("give --payload or --payload-file, not both");
  if (arguments.text("KIND").find('=') != std::string::npos)
    throw std::invalid_argument("name the kind of packet before its fields, as in `uroce craft write psn=5`");
  const auto payload = arguments.parsed("--payload", inspect::parse_hex_bytes);
  return {.kind = arguments.text("KIND"),
          .fields = craft::Assignment::parse_all(arguments.all("FIELDS")),
          .size = arguments.parsed("--size", settings::size(0, wire::max_message_bytes)),
          .payload = payload ? payload : arguments.parsed("--payload-file", payload_in_file),
          .mtu = arguments.parsed("--mtu", settings::parse_path_mtu).value_or(1024),
          .version = arguments.parsed("--roce-version", settings::parse_roce_version).value_or(RoceVersion::v2),
          .ipv6 = arguments.has("--ipv6")};
}

void refuse_without(const Arguments& arguments, std::initializer_list<const char*> options, std::string_view what) {
  for (const char* option : options)
    if (arguments.has(option)) throw std::invalid_argument(fmt::format("{} is only for {}", option, what));
}

int craft_frames(const Arguments& arguments) {
  if (arguments.has("KIND") == arguments.has("--from"))
    throw std::invalid_argument(
        "name either a kind of packet, as in `uroce craft write -s 2500 psn=7`, or a capture to "
        "change, as in `uroce craft --from FILE --drop 3`; see `uroce craft --help`");
  craft::FrameWriter output(output_in(arguments));
  CaptureEditor editor([&](const inspect::CapturedFrame& frame) { output.add(frame); });
  for (const auto& [option, add] : edit_options) {
    try {
      for (const std::string& text : arguments.all(option)) (editor.*add)(text);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", option, error.what()));
    }
  }
  if (arguments.has("--from")) {
    refuse_without(arguments, {"--size", "--mtu", "--payload", "--payload-file", "--ipv6", "--roce-version"},
                   "a new packet; change a captured one with --alter");
    inspect::CaptureReader reader = open_capture(arguments, "--from");
    editor.pass_capture(reader, arguments.has("--hex"));
    print_capture_notes(reader);
  } else {
    refuse_without(arguments, {"--hex", "--port"}, "the input of --from; hex is the output unless --capture is given");
    editor.pass_message(message_in(arguments));
  }
  editor.finish();
  print_text(output.finish());
  if (arguments.has("--capture") && !arguments.json())
    print_note(fmt::format("wrote {} to {}", counted(output.count(), "frame"), arguments.text("--capture")));
  return 0;
}

}  // namespace

Command craft_command() {
  std::vector<Option> options{
      {"-s,--size", "SIZE", "The payload's size, or what a READ asks for"},
      {"-m,--mtu", "MTU", "The path MTU that a message is cut to (1024)"},
      {"--payload", "HEX", "The payload, repeated to fill --size. Without it, bytes count up from 0"},
      file_option("--payload-file", FileUse::input("the payload's file"), "The same, from a file's bytes"),
      {"-6,--ipv6", "", "Use IPv6"},
      {"--roce-version", "1|2", "The encapsulation (2)"},
      file_option("--from", FileUse::input("the capture that is being read"),
                  "Take the frames of this capture, or of standard input for -"),
      {"--drop", "FRAMES", "Leave these out, such as 3,5-7", true},
      {"--duplicate", "FRAMES", "Write these twice", true},
      {"--reorder", "FRAME:LATER", "Put a frame after a later one", true},
      {"--alter", "FRAMES:FIELD=VALUE,...", "Set fields, as in 4:psn=7 or all:icrc=zero", true},
      {"--snap", "FRAMES:BYTES", "Cut frames as a snap length does, as in all:96", true},
      file_option("--capture", FileUse::output_or_stdout(), "Write a pcap file, and no hex"),
      {"--format", "hex|readmemh", "A line of hex for each frame, or a file for Verilog's $readmemh"},
      {"--word-bytes", "N", "The width of that memory (1)"},
      {"--low-byte-first", "", "Make each word's first byte its least significant, as on an AXI stream"},
      {"--fcs", "", "Add Ethernet's FCS"}};
  std::ranges::move(capture_options(), std::back_inserter(options));
  return {
      .name = "craft",
      .help = "Build a packet or a message from named fields, or drop, alter and reorder a capture's frames",
      .options = options,
      .positionals =
          {{"KIND",
            "A message (write, uc-send-imm, read-response), one packet (write-first, fetch-add, ack, nak, rnr, cnp, "
            "0x1f), a CM message (req, rep) or pfc",
            false},
           {"FIELDS",
            "Each is FIELD=VALUE, with the names that `decode -v` shows: psn=5 qp=0x11 ipv4.ttl=3. icrc= takes a "
            "number, or " +
                joined(craft::icrc_choices()),
            false, false, true}},
      .run = craft_frames};
}

}  // namespace uroce::cli

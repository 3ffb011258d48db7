#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/source_file.hpp>
#include <uroce/craft/capture_editor.hpp>
#include <uroce/craft/message.hpp>
#include <uroce/craft/vector_text.hpp>
#include <uroce/explain/frame_output.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/pcap/capture_writer.hpp>
#include <uroce/settings/parsers.hpp>

#include "capture_arguments.hpp"
#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

using craft::CaptureEditor;

constexpr Duration frame_spacing = std::chrono::microseconds(1);

constexpr std::array<std::pair<const char*, void (CaptureEditor::*)(std::string_view)>, 5> edit_options{{
    {"--alter", &CaptureEditor::alter},
    {"--snap", &CaptureEditor::snap},
    {"--duplicate", &CaptureEditor::duplicate},
    {"--drop", &CaptureEditor::drop},
    {"--reorder", &CaptureEditor::reorder},
}};

/// Holds text back until all has gone well, so that a failure leaves no half of a test vector.
class CraftOutput {
 public:
  explicit CraftOutput(const Arguments& arguments)
      : arguments_(arguments),
        as_memory_(arguments.parsed("--format", settings::choice({"hex", "readmemh"})) == 1U),
        shape_{arguments.parsed("--word-bytes", settings::integer(1, 256)).value_or(1),
               arguments.has("--low-byte-first")} {
    if (!as_memory_ && (arguments.has("--word-bytes") || shape_.low_byte_first))
      throw std::invalid_argument("--word-bytes and --low-byte-first shape a memory; add --format readmemh");
    if (arguments.has("--capture"))
      capture_.emplace(arguments.text("--capture"), Duration{}, OutputFile::Replace::when_whole);
  }

  void add(inspect::CapturedFrame frame) {
    std::vector<std::uint8_t> longer;
    if (arguments_.has("--fcs") && frame.bytes.size() == frame.original_size) {
      frame.bytes = longer = craft::with_fcs(frame.bytes);
      frame.original_size = longer.size();
    }
    ++count_;
    if (capture_) capture_->write_part(frame.bytes, frame.original_size, frame.time);
    if (capture_ && !arguments_.has("--format")) return;
    const inspect::Dissection dissection(frame);
    const std::string text =
        as_memory_ ? craft::readmemh_text(dissection, count_, shape_) : explain::hex_of(frame.bytes);
    if (!arguments_.json()) {
      lines_.push_back(text);
      return;
    }
    frames_.push_back(explain::decoded_json(count_, frame.time, dissection));
    frames_.back()[as_memory_ ? "readmemh" : "hex"] = text;
  }

  void finish() {
    if (capture_) capture_->commit();
    if (arguments_.json()) {
      print_json({{"ok", true}, {"frame_count", count_}, {"frames", std::move(frames_)}});
      return;
    }
    for (const std::string& line : lines_) print_line(line);
    if (capture_) print_note(fmt::format("wrote {} to {}", counted(count_, "frame"), arguments_.text("--capture")));
  }

 private:
  const Arguments& arguments_;
  bool as_memory_;
  craft::MemoryShape shape_;
  std::optional<CaptureWriter> capture_;
  std::vector<std::string> lines_;
  Json frames_ = Json::array();
  std::uint64_t count_ = 0;
};

std::vector<std::uint8_t> payload_in_file(std::string_view path) {
  SourceFile file(path);
  if (file.size() > craft::max_message_bytes)
    throw std::invalid_argument("a message can have up to " + format_size(craft::max_message_bytes));
  std::vector<std::uint8_t> bytes(file.size());
  file.read(bytes);
  return bytes;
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
  CraftOutput output(arguments);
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
    while (auto frame = reader.next()) {
      if (arguments.has("--hex") && frame->time == Time{}) frame->time = frame_spacing * (frame->number - 1);
      editor.pass(*frame);
    }
    print_capture_notes(reader);
  } else {
    refuse_without(arguments, {"--hex", "--port"}, "the input of --from; hex is the output unless --capture is given");
    std::uint64_t number = 0;
    craft::build_message(message_in(arguments), [&](Bytes frame) {
      editor.pass(
          {.number = number + 1, .time = frame_spacing * number, .bytes = frame, .original_size = frame.size()});
      ++number;
    });
  }
  editor.finish();
  output.finish();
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

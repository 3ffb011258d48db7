#pragma once

#include <uroce/inspect/capture_reader.hpp>
#include <uroce/inspect/frame_filter.hpp>

#include "command.hpp"

// What the commands that read a capture have in common.
namespace uroce::cli {

/// FILE.
Positional capture_positional();
/// --hex and --port.
std::vector<Option> capture_options();
inspect::CaptureReader open_capture(const Arguments& arguments, const std::string& key = "FILE");
/// The reader's warning and notes, on standard error. For when the frames have been read.
void print_capture_notes(const inspect::CaptureReader& reader);
/// For a capture that has none.
void print_no_roce(std::uint64_t frames);

/// --qp, --opcode and --address.
std::vector<Option> filter_options();
inspect::FrameFilter filter_from(const Arguments& arguments);

}  // namespace uroce::cli

#include "capture_page.hpp"

#include <uroce/settings/parsers.hpp>

namespace uroce::cli {

std::vector<Option> CapturePage::options() {
  return {
      file_option("--html", FileUse::output_or_stdout(),
                  "Also write a page with a ladder diagram of up to 1,000 frames"),
      {"--first", "FRAME", "The page's first frame. Without it, the page shows the first error, or else the start"}};
}

CapturePage::CapturePage(const Arguments& arguments)
    : file_(arguments, "--html"),
      window_(arguments.parsed("--first", settings::integer(1, UINT64_MAX))),
      page_{.title = capture_title(arguments)} {
  if (arguments.has("--first") && !is_wanted()) throw std::invalid_argument("--first is for the page; add --html FILE");
}

bool CapturePage::write(const inspect::CaptureReader& reader, const analysis::Report& report, Time start) {
  return file_.write([&] {
    window_.fill(page_);
    for (const auto& notes : {reader.notes(), report.warnings})
      page_.notices.insert(page_.notices.end(), notes.begin(), notes.end());
    if (!reader.warning().empty()) page_.notices.emplace_back("The file is cut off in the middle of a frame.");
    page_.report = &report;
    page_.start = start;
    return page_.render();
  });
}

std::string capture_title(const Arguments& arguments) {
  const std::filesystem::path file = arguments.text("FILE");
  std::error_code absent;
  if (file != "-" && exists(file, absent)) return printable(file.filename().native());
  return arguments.has("--hex") ? "Pasted bytes" : "Standard input";
}

}  // namespace uroce::cli

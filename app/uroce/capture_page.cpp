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
      title_(capture_title(arguments)) {
  if (arguments.has("--first") && !is_wanted()) throw std::invalid_argument("--first is for the page; add --html FILE");
}

bool CapturePage::write(const inspect::CaptureReader& reader, const analysis::Report& report,
                        const std::string& notice) {
  return file_.write([&] { return window_.take_page(title_, notice, reader, report).render(); });
}

std::string capture_title(const Arguments& arguments) {
  const std::filesystem::path file = arguments.text("FILE");
  std::error_code absent;
  if (file != "-" && exists(file, absent)) return printable(file.filename().native());
  return arguments.has("--hex") ? "Pasted bytes" : "Standard input";
}

}  // namespace uroce::cli

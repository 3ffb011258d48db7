#include "report_file.hpp"

#include <uroce/base/output_file.hpp>

#include "output.hpp"

namespace uroce::cli {

ReportFile::ReportFile(const Arguments& arguments, const std::string& option)
    : path_(arguments.text(option)), has_old_content_(!path_.empty() && OutputFile(path_).has_old_content()) {}

bool ReportFile::write(const std::function<std::string()>& make_text) const {
  if (path_.empty()) return true;
  const std::string text = make_text();
  try {
    OutputFile file(path_);
    file.write(bytes_of(text));
    file.commit();
    return true;
  } catch (const std::exception& error) {
    print_note(error.what());
    return false;
  }
}

}  // namespace uroce::cli

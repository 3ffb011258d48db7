#include "site.hpp"

#include <fmt/format.h>

#include <uroce/base/output_file.hpp>
#include <uroce/base/text.hpp>

#include "lab.hpp"
#include "narration.hpp"
#include "presentation.hpp"
#include "run.hpp"

namespace uroce::lessons {

std::filesystem::path write_site(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  const auto write = [&](const std::string& name, const std::string& page) {
    OutputFile file(folder / name);
    file.write(bytes_of(page));
    file.commit();
  };
  const std::vector<Source> sources = course();
  const std::vector<Lab> all_labs = labs();
  std::vector<ladder::PageLink> contents;
  for (const Source& source : sources) {
    const Lesson lesson = parse_lesson(source.text, source.file);
    contents.push_back(
        {fmt::format("Lesson {}: {}", source.number.value_or(0), lesson.title), source.name + ".html", lesson.summary});
  }
  for (std::size_t number = 0; const Lab& lab : all_labs)
    contents.push_back({fmt::format("Lab {}: {}", ++number, lab.title), "lab-" + lab.name + ".html"});

  for (std::size_t index = 0; index < contents.size(); ++index) {
    std::vector<ladder::PageLink> links{{"Contents", "index.html"}};
    if (index != 0) links.push_back({"← " + contents[index - 1].text, contents[index - 1].file});
    if (index + 1 != contents.size()) links.push_back({contents[index + 1].text + " →", contents[index + 1].file});
    if (index < sources.size()) {
      const Lesson lesson = parse_lesson(sources[index].text, sources[index].file);
      Transcript transcript = run_lesson(lesson);
      narrate(lesson, false, transcript);
      write(contents[index].file, Presentation{sources[index], lesson, transcript}.page(links));
      continue;
    }
    const Lab& lab = all_labs[index - sources.size()];
    std::vector<std::string> text = lab.paragraphs();
    text.insert(text.begin() + std::ssize(lab.introduction),
                {"To get its files:", "    uroce learn --lab " + lab.name});
    write(contents[index].file,
          ladder::LadderPage{
              .title = contents[index].text, .before = text, .after = {"    " + lab.program(false)}, .links = links}
              .render());
  }
  write("index.html",
        ladder::LadderPage{.title = "A course on RDMA and RoCE",
                           .before = {"Each lesson is a run of uroce's real engine on a simulated network, packet by "
                                      "packet. In the labs you write programs of your own."},
                           .contents = contents}
            .render());
  return folder / "index.html";
}

}  // namespace uroce::lessons

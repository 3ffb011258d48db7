#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce {
namespace {

using namespace std::chrono_literals;
using Command = std::vector<std::string>;

int error_from_running(const std::string& program) try {
  ChildProcess(Command{program}, {}).wait();
  return 0;
} catch (const std::system_error& failure) {
  return failure.code().value();
}

TEST(ChildProcess, GivesAProgramItsWordsVariablesAndDescriptors) {
  const FileDescriptor output(memfd_create("output", MFD_CLOEXEC));
  ChildProcess shell(Command{"sh", "-c", R"(printf '%s|%s|%s' "$0" "$1" "$ADDED"; exit 3)", "a \"b\"", ""},
                     {.descriptors = {{STDOUT_FILENO, output.get()}}, .variables = {{"ADDED", "c"}}});
  EXPECT_EQ(shell.wait(), W_EXITCODE(3, 0));
  std::string text(64, '\0');
  text.resize(pread(output.get(), text.data(), text.size(), 0));
  EXPECT_EQ(text, "a \"b\"||c");
}

TEST(ChildProcess, SaysWhyAProgramCannotRun) {
  EXPECT_EQ(error_from_running("no-such-program"), ENOENT);
  EXPECT_EQ(error_from_running("/no/such/program"), ENOENT);
  EXPECT_EQ(error_from_running("/dev/null"), EACCES);
}

TEST(ChildProcess, RunsAScriptInTheCurrentFolderOnlyByItsPath) {
  std::string folder = std::filesystem::temp_directory_path() / "uroce-test-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  std::ofstream(folder + "/own-script") << "exit 7\n";  // with no #! line
  std::filesystem::permissions(folder + "/own-script", std::filesystem::perms::owner_all);
  const auto run_by_name = [&] {
    setenv("PATH", "/usr/bin", 1);
    return chdir(folder.c_str()) == 0 ? error_from_running("own-script") : 0;
  };
  EXPECT_EQ(ChildProcess(run_by_name, {}).wait(), W_EXITCODE(ENOENT, 0));
  EXPECT_EQ(ChildProcess(Command{folder + "/own-script"}, {}).wait(), W_EXITCODE(7, 0));
  std::filesystem::remove_all(folder);
}

TEST(ChildProcess, ClosesOtherDescriptorsOnlyWhenAsked) {
  const FileDescriptor file(open("/dev/null", O_RDONLY));
  const auto is_open = [&] { return fcntl(file.get(), F_GETFD) >= 0 ? 1 : 0; };
  EXPECT_EQ(ChildProcess(is_open, {}).wait(), W_EXITCODE(1, 0));
  EXPECT_EQ(ChildProcess(is_open, {.closes_other_descriptors = true}).wait(), 0);
}

TEST(ChildProcess, EndsAChildWhoseBodyThrows) {
  EXPECT_EQ(ChildProcess([]() -> int { throw std::runtime_error("failed"); }, {}).wait(), W_EXITCODE(1, 0));
}

TEST(ChildProcess, KillsAChildThatOutstaysItsGrace) {
  ChildProcess sleeper(Command{"sleep", "30"}, {});
  EXPECT_EQ(sleeper.wait_for(5ms), std::nullopt);
  EXPECT_EQ(sleeper.stop(5ms), W_EXITCODE(0, SIGKILL));
  EXPECT_EQ(sleeper.wait(), W_EXITCODE(0, SIGKILL));
}

}  // namespace
}  // namespace uroce

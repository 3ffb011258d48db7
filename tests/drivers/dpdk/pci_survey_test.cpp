#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include <uroce/dpdk/pci_lock.hpp>
#include <uroce/dpdk/port.hpp>

namespace uroce::dpdk {
namespace {

/// A sysfs with one NIC, on the second of two NUMA nodes.
class PciSurvey : public testing::Test {
 protected:
  PciSurvey() {
    write(nic / "vendor", "0x8086");
    write(nic / "numa_node", "1");
    write(free_pages, "512");
    for (const char* entry : {"node0/cpu0", "node1/cpu10", "node1/cpu2", "node1/cpulist"})
      write(root / "devices/system/node" / entry, "");
  }
  ~PciSurvey() override { std::filesystem::remove_all(root); }

  static void write(const std::filesystem::path& file, const char* text) {
    create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  void bind(const std::string& driver) const {
    std::filesystem::create_symlink("../drivers/" + driver, nic / "driver");
  }
  PortSurvey survey() const { return survey_pci("03:00.0", 2, root); }
  void expect_refusal(const char* words) const {
    using testing::HasSubstr;
    EXPECT_THAT([&] { survey(); },
                testing::ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(words), HasSubstr("uroce doctor"))));
  }

  const std::filesystem::path root = testing::TempDir() + "uroce-sysfs-" + std::to_string(getpid());
  const std::filesystem::path nic = root / "bus/pci/devices/0000:03:00.0";
  const std::filesystem::path free_pages = root / "kernel/mm/hugepages/hugepages-2048kB/free_hugepages";
};

TEST_F(PciSurvey, FindsTheCpusBesideTheNic) {
  bind("vfio-pci");
  EXPECT_THAT(survey().local_cpus, testing::ElementsAre(2, 10));
  EXPECT_EQ(survey().pci_device, "0000:03:00.0");
  EXPECT_EQ(survey().kernel_interface, "");
}

TEST_F(PciSurvey, RefusesANicThatTheKernelDrives) {
  bind("ixgbe");
  expect_refusal("bound to ixgbe");
}

TEST_F(PciSurvey, RefusesWithoutFreeHugepages) {
  bind("vfio-pci");
  write(free_pages, "0");
  expect_refusal("vm.nr_hugepages");
}

TEST_F(PciSurvey, ALockKeepsOutAnotherUserAndNamesItsHolder) {
  const auto lock_as_another_user = [&] {
    constexpr uid_t nobody = 65534;
    std::ignore = setuid(nobody);  // only root can
    try {
      lock_pci_device("0000:03:00.0", root);
    } catch (const std::runtime_error& refusal) {
      std::fputs(refusal.what(), stderr);
      _exit(1);
    }
    _exit(0);
  };
  {
    const FileDescriptor lock = lock_pci_device("0000:03:00.0", root);
    EXPECT_EXIT(lock_as_another_user(), testing::ExitedWithCode(1), "in use by process " + std::to_string(getpid()));
  }
  EXPECT_EXIT(lock_as_another_user(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace uroce::dpdk

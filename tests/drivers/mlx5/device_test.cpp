#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>

#include <uroce/mlx5/policy.hpp>

namespace uroce::mlx5 {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// A ConnectX-7 as it boots.
class Sysfs : public testing::Test {
 protected:
  Sysfs() {
    put("class", "0x020000");
    put("vendor", "0x15b3");
    put("device", "0x1021");
    put("numa_node", "1");
    put("net/enp3s0np0/phys_port_name", "p0");
    put("infiniband_verbs/uverbs2/ibdev", "mlx5_2");
    put("infiniband/mlx5_2/fw_ver", "28.39.1002");
    put("infiniband/mlx5_2/ports/1/link_layer", "Ethernet");
    put("infiniband/mlx5_2/ports/1/gids/0", "fe80:0000:0000:0000:0000:00ff:fe00:0001");
    fs::create_symlink("../../../bus/pci/drivers/mlx5_core", folder / "driver");
    fs::create_symlink("../../../kernel/iommu_groups/17", folder / "iommu_group");
  }
  ~Sysfs() override { fs::remove_all(root); }

  void put(const std::string& name, const std::string& line) const {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << line << '\n';
  }
  void turn_roce_off() const { fs::remove(folder / "infiniband/mlx5_2/ports/1/gids/0"); }
  PciDevice described() const { return PciDevice::describe("03:00.0", root); }
  std::string refusal() const {
    try {
      require_usable(described());
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  std::string pattern = testing::TempDir() + "sysfs-XXXXXX";
  fs::path root = mkdtemp(pattern.data());
  fs::path folder = root / "bus/pci/devices/0000:03:00.0";
};

TEST_F(Sysfs, DescribesAConnectX) {
  const PciDevice device = described();
  EXPECT_TRUE(is_mlx5(device));
  EXPECT_EQ(model_name(device), "ConnectX-7");
  EXPECT_EQ(device.address, "0000:03:00.0");
  EXPECT_EQ(device.driver, "mlx5_core");
  EXPECT_EQ(device.numa_node, 1);
  EXPECT_EQ(device.iommu_group, 17);
  EXPECT_EQ(device.interface_name, "enp3s0np0");
  EXPECT_EQ(device.rdma_device, "mlx5_2");
  EXPECT_EQ(device.verbs_node, "uverbs2");
  EXPECT_EQ(device.firmware, "28.39.1002");
}

TEST_F(Sysfs, RefusesWhileTheNicsOwnRoceIsOn) {
  EXPECT_EQ(refusal(),
            "cannot use the ConnectX-7 at 0000:03:00.0: the NIC's own RoCE is on and holds UDP port 4791; run `sudo "
            "devlink dev param set pci/0000:03:00.0 name enable_roce value false cmode driverinit && sudo devlink dev "
            "reload pci/0000:03:00.0`");
  EXPECT_FALSE(find_obstacle(described(), Use::verbs));
  turn_roce_off();
  EXPECT_EQ(refusal(), "");
  EXPECT_THAT(find_obstacle(described(), Use::verbs).value_or(Obstacle{}).remedy, HasSubstr("enable_roce value true"));
}

TEST_F(Sysfs, OlderOfedSwitchesRoceThroughAFile) {
  put("roce_enable", "1");
  EXPECT_THAT(refusal(), HasSubstr("echo 0 | sudo tee /sys/bus/pci/devices/0000:03:00.0/roce_enable"));
  put("roce_enable", "0");
  EXPECT_EQ(refusal(), "");
}

TEST_F(Sysfs, RefusesWithoutTheRdmaDriver) {
  fs::remove_all(folder / "infiniband");
  EXPECT_EQ(described().roce_enabled, std::nullopt);
  EXPECT_THAT(refusal(), HasSubstr("modprobe -a mlx5_ib"));
}

TEST_F(Sysfs, RefusesAConnectXOnVfio) {
  fs::remove(folder / "driver");
  fs::create_symlink("vfio-pci", folder / "driver");
  EXPECT_TRUE(is_mlx5(described()));
  EXPECT_THAT(refusal(), HasSubstr("--bind=mlx5_core 0000:03:00.0"));
}

TEST_F(Sysfs, RefusesAnInfinibandPort) {
  put("infiniband/mlx5_2/ports/1/link_layer", "InfiniBand");
  EXPECT_THAT(refusal(), HasSubstr("LINK_TYPE_P1=ETH"));
}

TEST_F(Sysfs, RefusesAnInterfaceThatIsDownOrElsewhere) {
  turn_roce_off();
  put("net/enp3s0np0/flags", "0x1003");
  EXPECT_EQ(refusal(), "");
  put("net/enp3s0np0/flags", "0x1002");
  EXPECT_THAT(refusal(), HasSubstr("enp3s0np0 is down; run `sudo ip link set enp3s0np0 up`"));
  fs::remove_all(folder / "net");
  EXPECT_THAT(refusal(), HasSubstr("no interface in this network namespace"));
}

TEST_F(Sysfs, ReadsTheWidthOfAnIntelIommu) {
  EXPECT_EQ(described().iommu_address_bits, std::nullopt);
  put("iommu/intel-iommu/cap", "d2008c22260206");
  EXPECT_EQ(described().iommu_address_bits, 39);
}

TEST_F(Sysfs, PassesOverRepresentors) {
  put("net/enp3s0f0r0/phys_port_name", "pf0vf0");
  EXPECT_EQ(described().interface_name, "enp3s0np0");
}

TEST_F(Sysfs, LeavesOutWhatIsAbsentOrNonsense) {
  put("numa_node", "-1");
  put("vendor", "zebra");
  fs::remove(folder / "iommu_group");
  fs::remove(folder / "device");
  ASSERT_EQ(mkfifo((folder / "device").c_str(), 0600), 0);
  const PciDevice device = described();
  EXPECT_EQ(device.numa_node, std::nullopt);
  EXPECT_EQ(device.iommu_group, std::nullopt);
  EXPECT_EQ(model_name(device), "0000:0000");
}

TEST_F(Sysfs, ListsNetworkControllersOnly) {
  put("../0000:00:1f.2/class", "0x010601");
  EXPECT_THAT(PciDevice::network_devices(root), testing::ElementsAre(testing::Field(&PciDevice::device, 0x1021)));
  EXPECT_THAT([&] { PciDevice::describe("04:00.0", root); },
              ThrowsMessage<std::runtime_error>(HasSubstr("no PCI device 0000:04:00.0")));
}

TEST(PciAddress, IsNormalised) {
  EXPECT_EQ(parse_pci_address(" AF:00.1"), "0000:af:00.1");
  EXPECT_EQ(parse_pci_address("10000:01:00.0"), "10000:01:00.0");
  for (const char* text : {"", "eth0", "3:0.0", "03:00.8", "0000:03:00.0/..", "0000:03:00.0,mprq_en=1"})
    EXPECT_THROW(parse_pci_address(text), std::invalid_argument) << text;
}

TEST(Mlx5Policy, KnowsItsDevices) {
  EXPECT_TRUE(is_mlx5({.vendor = 0x15B3, .device = 0x1099, .driver = "mlx5_core"}));
  EXPECT_FALSE(is_mlx5({.vendor = 0x15B3, .device = 0x1003, .driver = "mlx4_core"}));
  EXPECT_FALSE(is_mlx5({.vendor = 0x8086, .device = 0x1021, .driver = "vfio-pci"}));
}

TEST(ZeroCopyPolicy, AConnectXNeedsNoIommu) {
  EXPECT_EQ(zero_copy_obstacle({.driver = "mlx5_core"}), "");
  EXPECT_EQ(zero_copy_obstacle({.driver = "mlx5_core", .iommu_group = 1, .iommu_address_bits = 39}), "");
}

TEST(ZeroCopyPolicy, OtherNicsNeedAnIommuThatCoversAProgramsAddresses) {
  EXPECT_EQ(zero_copy_obstacle({.driver = "vfio-pci", .iommu_group = 1}), "");
  EXPECT_EQ(zero_copy_obstacle({.driver = "vfio-pci", .iommu_group = 1, .iommu_address_bits = 48}), "");
  EXPECT_THAT(zero_copy_obstacle({.driver = "vfio-pci", .iommu_group = 1, .iommu_address_bits = 39}),
              HasSubstr("39 bits"));
  EXPECT_THAT(zero_copy_obstacle({.driver = "vfio-pci", .iommu_group = 1, .iommu_is_fake = true}),
              HasSubstr("no IOMMU"));
  EXPECT_THAT(zero_copy_obstacle({.driver = "igb_uio", .iommu_group = 1}), HasSubstr("bind it to vfio-pci"));
}

TEST(Mlx5Policy, InlinesSmallFramesWhereTheDriverWouldNot) {
  EXPECT_THAT(device_arguments(7), HasSubstr("txqs_min_inline=0,txq_inline_max=128"));
  EXPECT_THAT(device_arguments(8), Not(HasSubstr("inline")));
}

}  // namespace
}  // namespace uroce::mlx5

#include "host/support/machine.hpp"

#include <sched.h>

#include <catch2/catch_test_macros.hpp>

namespace trainhost {
namespace {

void write(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  File::create(path).write(text);
}

TEST_CASE("the tightest quota on a cgroup or its parents counts") {
  const fs::path mount = fs::absolute("cgroup-v2");
  write(mount / "jobs/cpu.max", "150000 100000\n");
  write(mount / "jobs/7/cpu.max", "400000 100000\n");
  write(mount / "free/cpu.max", "max 100000\n");
  CHECK(cgroup_quota("0::/jobs/7\n", mount) == 1.5);
  CHECK_FALSE(cgroup_quota("0::/free\n", mount));
  CHECK_FALSE(cgroup_quota("", mount));
  fs::remove_all(mount);
}

TEST_CASE("version 1 quotas are read from the cpu controller") {
  const fs::path mount = fs::absolute("cgroup-v1");
  write(mount / "cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  write(mount / "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  // In a container, the listed group is what is mounted as the root.
  CHECK(cgroup_quota("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n", mount) == 3);
  write(mount / "cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cgroup_quota("4:cpu,cpuacct:/docker/abc\n", mount));
  fs::remove_all(mount);
}

TEST_CASE("affinity limits the cores") {
  cpu_set_t all;
  REQUIRE(sched_getaffinity(0, sizeof(all), &all) == 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  CHECK(allowed_cores() == 1);
  sched_setaffinity(0, sizeof(all), &all);
}

}  // namespace
}  // namespace trainhost

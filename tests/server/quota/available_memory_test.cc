#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "server/quota/available_memory.h"
#include "tests/support/temp_dir.h"
#include "tests/system/files.h"

namespace baton::server {
namespace {

TEST(AvailableMemory, IsTheLeastOfTheMachineAndTheControlGroups) {
  const TempDir root;
  const auto given = [&root](const Path& file, const std::string& text) {
    std::filesystem::create_directories((root.path() / file).parent_path());
    WriteFile(root.path() / file, text);
  };
  const std::uint64_t machine = AvailableMemory(root.path());
  given("proc/self/cgroup", "0::/slice/unit\n");
  given("sys/fs/cgroup/slice/unit/memory.max", "max\n");
  EXPECT_EQ(AvailableMemory(root.path()), machine);
  given("sys/fs/cgroup/slice/memory.max", "3000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 3000);

  given("proc/self/cgroup", "5:cpu:/slice\n4:memory:/docker/abc\n");
  given("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 5000);
}

}  // namespace
}  // namespace baton::server

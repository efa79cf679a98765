// How the config file is read, and which source of a setting wins.

#include <gmock/gmock.h>
#include <sched.h>

#include <regex>

#include "base/cores.h"
#include "tests/server/server_fixture.h"
#include "tests/system/reserved_port.h"

namespace baton {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;

class ConfigFile : public ServerTest {
 protected:
  // The variables that the image sets.
  static Strings ImageEnvironment() {
    const std::string text = ReadFile(InProject("Dockerfile"));
    const std::regex variable(R"(BATON_\w+=\S+)");
    return {std::sregex_token_iterator(text.begin(), text.end(), variable), {}};
  }

  // What `baton-server settings` makes of the file, or its refusal.
  std::string Read(const std::string& text, const Strings& environment = {}) const {
    WriteFile(PathOf("config"), text);
    Process tool({ProgramPath("baton-server"), "settings", "--config", PathOf("config")},
                 {.environment = environment});
    return tool.Wait() == 0 ? tool.out() : "refused: " + tool.err();
  }
};

TEST_F(ConfigFile, ValuesAreTakenAsWritten) {
  for (const auto& [line, read] : std::vector<std::pair<std::string, std::string>>{
           {R"(data-dir = "/x/shop data")", R"(data-dir = "/x/shop data")"},
           {R"(data-dir = "/x/a#b, c" # Here.)", R"(data-dir = "/x/a#b, c")"},
           {R"(data-dir = "/x/no. #2")", R"(data-dir = "/x/no. #2")"},
           {R"(data-dir='/x/a\b')", R"(data-dir = "/x/a\\b")"},
           {"data-dir = /srv/données", R"(data-dir = "/srv/données")"},
           {"\t max-memory=1GiB\t# Enough.", R"(max-memory = "1GiB")"},
           {"listen = [::1]:7420", R"(listen = "[::1]:7420")"},
           {"insecure = false", R"(insecure = "false")"},
           {"\xef\xbb\xbfthreads = 2\r\n\r\n", R"(threads = "2")"},
           {"# Caf\xe9\n; Two.\nthreads = 2", R"(threads = "2"  # From ")"}}) {
    EXPECT_THAT(Read(line), HasSubstr(read)) << line;
  }
}

TEST_F(ConfigFile, WhatCouldBeMisreadIsRefusedWithItsFileAndLine) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"data-dir = /x/shop data", "put it in quotes"},
           {"data-dir = /x/a#b", "put it in quotes"},
           {"data-dir = /x ; here", "put it in quotes"},
           {"data-dir = “/x”", "put it in quotes"},
           {"data-dir = /x\u00a0", "put it in quotes"},
           {R"(data-dir = ["/x", "/y"])", "not one plain word"},
           {R"(data-dir = "/x" "/y")", "expected a comment"},
           {R"(data-dir = "/x/cu)", "string"},
           {R"(data-dir = "/x\new")", "control character"},
           {"data-dir = ~/data", "not expanded"},
           {R"(data-dir = "$HOME/data")", "not expanded"},
           {"max-connections = 1,500", R"("1,500")"},
           {"max-connections = 1.500", "not a whole number"},
           {"max-memory = 1 GiB", R"("1 GiB")"},
           {"threads = 0x10", "not a whole number"},
           {R"(insecure = "")", "insecure"},
           {"log-level = loud", "loud"},
           {"tokens =", "has no value"},
           {"tokens", "name = value"},
           {"to", "name = value"},
           {"[server]", "name = value"},
           {"server.threads = 2", "dot in its name"},
           {"data_dir = /x", R"(no setting "data_dir")"},
           {"config = /x", R"(no setting "config")"},
           {"lock-timeout = 2s", "redefine"},
           {"# Old Mac.\rthreads = 2", "carriage return"},
           {"\xff\xfet\0h\0"s, "UTF-8"}}) {
    EXPECT_THAT(
        Read("lock-timeout = 1s\n\n" + line + "\nidle-timeout = 1s\n"),
        AllOf(HasSubstr("refused: \"" + PathOf("config") + "\" line 3: "), HasSubstr(cause)))
        << line;
  }
  EXPECT_THAT(Refusal({"--config", PathOf("missing")}), HasSubstr("No such file"));
  EXPECT_THAT(Refusal({"--config", files_.path()}), HasSubstr("Is a directory"));
}

TEST_F(ConfigFile, OfThePackageIsReadWithEveryLineSwitchedOn) {
  const std::string text = std::regex_replace(ReadFile(InProject("deploy/debian/baton.conf")),
                                              std::regex("# ([a-z-]+ = )"), "$1");
  EXPECT_THAT(Read(text), AllOf(HasSubstr(R"(data-dir = "/var/lib/baton/data")"),
                                HasSubstr(R"(tokens = "/etc/baton/tokens")")));
}

TEST_F(ConfigFile, LineThatIsOverriddenIsNamedInTheLog) {
  WriteFile(PathOf("config"), "max-key-size = 4\nmax-value-size = 4\nthreads = 1\n");
  Process server({ProgramPath("baton-server"), "--data-dir", PathOf("data"), "--listen",
                  "127.0.0.1:0", "--max-key-size=6"},
                 {.environment = {"BATON_CONFIG=" + PathOf("config"), "BATON_MAX_KEY_SIZE=5",
                                  "BATON_MAX_VALUE_SIZE=5", "BATON_THREADS=1"}});
  client::Client db({.address = AwaitListening(server).value()});
  EXPECT_OK(db.Put("sixsix", "fives"));
  EXPECT_ERROR(db.Put("k", "sixsix"), Code::kTooLarge);
  EXPECT_THAT(server.err(), AllOf(HasSubstr(R"(line 1, because a flag sets it to "6")"),
                                  HasSubstr(R"(line 2, because BATON_MAX_VALUE_SIZE sets it)"),
                                  testing::Not(HasSubstr("line 3"))));
}

TEST_F(ConfigFile, BeatsAllThatTheImageSetsAndItsHealthCheckFollows) {
  const Strings image = ImageEnvironment();
  ASSERT_EQ(image.size(), 3);
  ASSERT_THAT(Read("", image), AllOf(HasSubstr(R"(data-dir = "/var/lib/baton/data")"),
                                     HasSubstr(R"(listen = "0.0.0.0:7420")")));
  const ReservedPort http;
  ASSERT_THAT(Read("data-dir = '" + PathOf("shop data") + "'\nlisten = 127.0.0.1:0\n" +
                       "http-listen = " + http.address(),
                   image),
              AllOf(HasSubstr("line 3"), testing::Not(HasSubstr("BATON_"))));

  Process server({ProgramPath("baton-server"), "--config", PathOf("config")},
                 {.environment = image});
  ASSERT_TRUE(AwaitListening(server)) << server.err();
  EXPECT_TRUE(fs::exists(PathOf("shop data/FORMAT")));
  Process check({InProject("deploy/image/baton-healthcheck"), std::to_string(server.pid())},
                {.environment = image});
  EXPECT_EQ(check.Wait(), 0) << check.err();
}

TEST(UsableCores, AreTheLeastOfTheAffinityAndTheControlGroups) {
  const TempDir root;
  const auto given = [&root](const fs::path& file, const std::string& text) {
    fs::create_directories((root.path() / file).parent_path());
    WriteFile(root.path() / file, text);
  };
  const int allowed = UsableCores(root.path());
  given("proc/self/cgroup", "0::/slice/unit\n");
  given("sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n");
  EXPECT_EQ(UsableCores(root.path()), allowed);
  given("sys/fs/cgroup/slice/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCores(root.path()), std::min(allowed, 2));
  given("sys/fs/cgroup/slice/cpu.max", "20000 100000\n");
  EXPECT_EQ(UsableCores(root.path()), 1);

  given("proc/self/cgroup", "6:cpuset:/\n5:cpu,cpuacct:/docker/abc\n");
  given("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  given("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(UsableCores(root.path()), allowed);
  given("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(UsableCores(root.path()), 1);

  InParallel(1, [](int) {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(UsableCores(), 1);
  });
}

}  // namespace
}  // namespace baton

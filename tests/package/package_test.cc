// The programs and the library as users get them, in a directory outside the checkout.

#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/system/files.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

namespace fs = std::filesystem;

class Package : public testing::Test {
 protected:
  std::string At(const std::string& name) const { return dir_.path() / name; }

  testing::AssertionResult Succeeds(const Strings& command) const {
    // With paths relative to the directory, one run hits the cache of the last.
    Process process(command, {.environment = {"CCACHE_BASEDIR=" + dir_.path().string()}});
    while (!process.Poll()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (process.Wait() == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << process.out() << process.err();
  }

  testing::AssertionResult CMake(Strings arguments) const {
    arguments.insert(arguments.begin(), BATON_CMAKE);
    return Succeeds(arguments);
  }

  // Between the server and the shell that are in `bin`.
  void ExpectATransaction(const std::string& bin, Strings flags) const {
    flags.insert(flags.begin(),
                 {bin + "/baton-server", "--data-dir", At("data"), "--listen", "127.0.0.1:0"});
    Process server(flags);
    const std::optional<std::string> address = AwaitListening(server);
    ASSERT_TRUE(address) << server.err();
    Process shell({bin + "/baton", "--address", *address});
    shell.Write("begin\nput stock 100\nadd stock -1 min 0\ncommit\nget stock\n");
    shell.CloseInput();
    EXPECT_EQ(shell.Wait(), 0) << shell.err();
    EXPECT_TRUE(shell.out().ends_with("\n99\n")) << shell.out();
    server.Signal(SIGTERM);
    EXPECT_EQ(server.Wait(), 0) << server.err();
  }

  void BuildAndRunConsumer(Strings settings) const {
    fs::copy(BATON_TESTS_DIR "/package/consumer", At("app"), fs::copy_options::recursive);
    settings.insert(settings.end(), {"-S", At("app"), "-B", At("build"), "-GNinja",
                                     "-DCMAKE_CXX_COMPILER=" BATON_COMPILER,
                                     "-DCMAKE_CXX_COMPILER_LAUNCHER=" BATON_CCACHE});
    for (const std::string package :
         {"Boost", "CLI11", "GTest", "nlohmann_json", "RocksDB", "spdlog"}) {
      settings.push_back("-DCMAKE_DISABLE_FIND_PACKAGE_" + package + "=ON");
    }
    ASSERT_TRUE(CMake(settings));
    ASSERT_TRUE(CMake({"--build", At("build"), "--parallel", "2"}));

    const std::string commands = ReadFile(At("build/compile_commands.json"));
    EXPECT_NE(commands.find("consumer.dir"), std::string::npos);
    for (const char* const imposed : {" -W", " -O", " -D", "generated"}) {
      EXPECT_EQ(commands.find(imposed), std::string::npos) << imposed << " in " << commands;
    }

    const ServerProcess server;
    Process consumer({At("build/consumer"), server.address()});
    EXPECT_EQ(consumer.Wait(), 0);
    EXPECT_EQ(consumer.out(), "greeting: hello from outside\n");
  }

  TempDir dir_;
};

TEST_F(Package, InstallsProgramsAndALibraryThatFindPackageFinds) {
  ASSERT_TRUE(CMake({"--install", BATON_BUILD_DIR, "--prefix", At("staging")}));
  fs::rename(At("staging"), At("prefix"));  // Nothing may depend on where it was put.
  for (const std::string program : {"baton", "baton-bench", "baton-server"}) {
    EXPECT_EQ(Process({At("prefix/bin/" + program), "--version"}).Wait(), 0) << program;
  }
  ExpectATransaction(At("prefix/bin"), {});
  EXPECT_FALSE(fs::exists(At("prefix/lib/systemd")));
  EXPECT_TRUE(fs::exists(At("prefix/include/baton/v1/baton.proto")));
  EXPECT_FALSE(fs::exists(At("prefix/include/baton/peer")));
  BuildAndRunConsumer({"-DCMAKE_PREFIX_PATH=" + At("prefix")});
}

TEST_F(Package, TheDebianPackageServesWithItsOwnSettings) {
  if (!fs::exists("/etc/debian_version")) GTEST_SKIP() << "this system has no dpkg";
  ASSERT_TRUE(Succeeds({BATON_CPACK, "--config", BATON_BUILD_DIR "/CPackConfig.cmake", "-B",
                        At("packages"), "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"}));
  std::string package;
  for (const fs::directory_entry& entry : fs::directory_iterator(At("packages"))) {
    if (entry.path().filename().string().starts_with("baton_")) package = entry.path();
  }
  ASSERT_TRUE(Succeeds({"/usr/bin/dpkg-deb", "--raw-extract", package, At("root")}));

  const std::string control = ReadFile(At("root/DEBIAN/control"));
  for (const char* const library : {"libgrpc++", "librocksdb", "libjemalloc", "libedit"}) {
    EXPECT_NE(control.find(library), std::string::npos) << library << " in " << control;
  }
  EXPECT_EQ(control.find("libraft"), std::string::npos) << "Debian 12 could not install it";
  EXPECT_TRUE(fs::exists(At("root/usr/share/doc/baton/libraft-copyright")));
  EXPECT_EQ(ReadFile(At("root/DEBIAN/conffiles")), "/etc/baton/baton.conf\n");
  EXPECT_NE(ReadFile(At("root/usr/lib/systemd/system/baton.service"))
                .find("ExecStart=/usr/bin/baton-server --config /etc/baton/baton.conf\n"),
            std::string::npos);
  EXPECT_FALSE(fs::exists(At("root/var")));  // Or removing the package might remove it too.
  ExpectATransaction(At("root/usr/bin"), {"--config", At("root/etc/baton/baton.conf")});
}

TEST_F(Package, FetchContentBuildsTheClientAlone) {
  fs::create_directory_symlink(fs::path(BATON_TESTS_DIR).parent_path(), At("baton"));
  BuildAndRunConsumer({"-DBATON_SOURCE=" + At("baton"), "-DCMAKE_UNITY_BUILD=ON",
                       "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"});
  EXPECT_TRUE(fs::exists(At("build/_deps/baton-build/client")));
  EXPECT_FALSE(fs::exists(At("build/_deps/baton-build/txn")));
}

}  // namespace
}  // namespace baton

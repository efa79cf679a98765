// The library as another project gets it, built in a directory outside the checkout.

#include <filesystem>
#include <fstream>
#include <iterator>
#include <thread>

#include "tests/system/system_test.h"

namespace baton {
namespace {

namespace fs = std::filesystem;

class Package : public testing::Test {
 protected:
  std::string At(const std::string& name) const { return dir_.path() / name; }

  testing::AssertionResult CMake(Strings arguments) const {
    arguments.insert(arguments.begin(), BATON_CMAKE);
    // With paths relative to the directory, one run hits the cache of the last.
    Process cmake(arguments, {.environment = {"CCACHE_BASEDIR=" + dir_.path().string()}});
    while (!cmake.Poll()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (cmake.Wait() == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << cmake.out() << cmake.err();
  }

  void BuildAndRunConsumer(Strings settings) const {
    fs::copy(BATON_TESTS_DIR "/package/consumer", At("app"), fs::copy_options::recursive);
    settings.insert(settings.end(), {"-S", At("app"), "-B", At("build"), "-GNinja",
                                     "-DCMAKE_CXX_COMPILER=" BATON_COMPILER,
                                     "-DCMAKE_CXX_COMPILER_LAUNCHER=" BATON_CCACHE});
    for (const std::string package :
         {"Boost", "CLI11", "GTest", "mimalloc", "nlohmann_json", "RocksDB", "spdlog"}) {
      settings.push_back("-DCMAKE_DISABLE_FIND_PACKAGE_" + package + "=ON");
    }
    ASSERT_TRUE(CMake(settings));
    ASSERT_TRUE(CMake({"--build", At("build"), "--parallel", "2"}));

    std::ifstream file(At("build/compile_commands.json"));
    const std::string commands(std::istreambuf_iterator<char>(file), {});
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
  BuildAndRunConsumer({"-DCMAKE_PREFIX_PATH=" + At("prefix")});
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
